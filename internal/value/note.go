package value

import (
	"encoding/hex"
	"errors"
	"fmt"
	"math/big"
	"reflect"
	"strconv"
	"strings"
	"time"
	"unicode/utf8"
)

// The bytes that one value may take in a note.
const (
	maxShown = 256
	minShown = 24
)

const ellipsis = "…"

// A Note shows fields of a struct to a person, on one line: ID=7 Name="Ann Lee".
type Note struct {
	fields []noteField
	room   int // for each value, so that a long one cannot push out the next
}

type noteField struct {
	label string
	index []int // through any pointers
	show  showFunc
}

// A showFunc takes an addressable value. Once its text is longer than room, it may leave out the rest.
type showFunc func(v reflect.Value, room int) string

// NewNote takes paths as [Select] does, each with an optional "LABEL=" before it. The note has at most size bytes.
func NewNote(t reflect.Type, paths []string, size int) (*Note, error) {
	if len(paths) == 0 {
		return nil, errors.New("no field is named")
	}
	n := &Note{}
	for _, path := range paths {
		f, err := newNoteField(t, path)
		if err != nil {
			return nil, err
		}
		n.fields, size = append(n.fields, f), size-len(" "+f.label+"=")
	}
	n.room = min(size/len(paths), maxShown)
	if n.room < minShown {
		return nil, fmt.Errorf("%d fields and their labels do not fit into a note", len(paths))
	}
	return n, nil
}

func newNoteField(t reflect.Type, given string) (noteField, error) {
	label, path, labelled := strings.Cut(given, "=")
	if !labelled {
		path = label
	}
	names, err := resolve(t, path, false)
	if err != nil {
		return noteField{}, err
	}
	if !isWord(label) {
		return noteField{}, fmt.Errorf("%q: a label is one word, with no quotes", given)
	}
	f := noteField{label: label}
	for _, name := range names {
		next, _ := pointee(t).FieldByName(name)
		f.index, t = append(f.index, next.Index...), next.Type
	}
	f.show = showerOf(t)
	if f.show == nil {
		return noteField{}, fmt.Errorf("%q is a %v, which a note cannot show: name text, a number, a value with a String method, or a list of them", path, t)
	}
	return f, nil
}

// Text returns the note of an addressable value.
func (n *Note) Text(v reflect.Value) string {
	words := make([]string, len(n.fields))
	for i, f := range n.fields {
		words[i] = f.label + "=" + fit(f.text(v, n.room), n.room)
	}
	return strings.Join(words, " ")
}

func (f noteField) text(v reflect.Value, room int) (text string) {
	defer func() {
		if recover() != nil { // a note is no reason to fail a call
			text = "(panicked)"
		}
	}()
	for _, i := range f.index {
		v = indirect(v)
		if !v.IsValid() {
			return "nil"
		}
		v = field(v, i)
	}
	return f.show(v, room)
}

// showerOf returns nil for a type that cannot be shown.
func showerOf(t reflect.Type) showFunc {
	t = pointee(t)
	if show := singleShower(t); show != nil {
		return orNil(show)
	}
	if t.Kind() != reflect.Slice && t.Kind() != reflect.Array {
		return nil
	}
	if show := singleShower(pointee(t.Elem())); show != nil {
		return orNil(listShower(orNil(show)))
	}
	return nil
}

func orNil(show showFunc) showFunc {
	return func(v reflect.Value, room int) string {
		v = indirect(v)
		if !v.IsValid() {
			return "nil"
		}
		return show(v, room)
	}
}

func singleShower(t reflect.Type) showFunc {
	switch kind := t.Kind(); {
	case isMessage(t): // its String has all its fields
		return nil
	case implements[fmt.Stringer](t):
		return showByMethod
	case kind == reflect.String:
		return func(v reflect.Value, _ int) string { return v.String() }
	case scalar(kind) != nil:
		return func(v reflect.Value, _ int) string { return fmt.Sprint(v) }
	case kind == reflect.Slice && t.Elem() == reflect.TypeFor[byte]():
		return func(v reflect.Value, room int) string { return string(firstBytes(v, room)) }
	case kind == reflect.Array && t.Elem() == reflect.TypeFor[byte]():
		return func(v reflect.Value, room int) string { return hex.EncodeToString(firstBytes(v, room)) }
	default:
		return nil
	}
}

func firstBytes(v reflect.Value, room int) []byte { return v.Bytes()[:min(v.Len(), room+1)] }

func showByMethod(v reflect.Value, room int) string {
	bits := 0 // printing a big number takes more than linear time
	switch p := v.Addr().Interface().(type) {
	case *time.Time:
		return p.Format(time.RFC3339Nano)
	case *big.Int:
		bits = p.BitLen()
	case *big.Rat:
		bits = p.Num().BitLen() + p.Denom().BitLen()
	case *big.Float:
		exp := p.MantExp(nil)
		bits = max(exp, -exp, int(p.MinPrec()))
	}
	if bits > 4*room {
		return ellipsis
	}
	return v.Addr().Interface().(fmt.Stringer).String()
}

func listShower(show showFunc) showFunc {
	return func(v reflect.Value, room int) string {
		text := []byte{'['}
		for i := 0; i < v.Len() && len(text) <= room; i++ {
			if i > 0 {
				text = append(text, ',')
			}
			item := show(v.Index(i), room)
			text = append(text, item[:min(len(item), room+1)]...)
		}
		return string(text) + "]"
	}
}

// fit returns s as one word of at most room bytes, which ends in an ellipsis if s was cut.
func fit(s string, room int) string {
	if len(s) <= room {
		if word := asWord(s); len(word) <= room {
			return word
		}
	}
	for end := min(len(s)-1, room-len(ellipsis)); ; {
		for end > 0 && !utf8.RuneStart(s[end]) {
			end--
		}
		word := asWord(s[:end] + ellipsis)
		if len(word) <= room {
			return word
		}
		const widest = len(`\x00`) // what one byte can become
		end = max(end-max((len(word)-room)/widest, 1), 0)
	}
}

// asWord quotes text that could pass for another field, or that a terminal would obey.
func asWord(s string) string {
	if isWord(s) {
		return s
	}
	return strconv.Quote(s)
}

func isWord(s string) bool {
	return s != "" && utf8.ValidString(s) &&
		!strings.ContainsFunc(s, func(r rune) bool { return r == ' ' || r == '=' || r == '"' || !strconv.IsPrint(r) })
}
