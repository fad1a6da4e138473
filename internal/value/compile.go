package value

import (
	"bytes"
	"context"
	"crypto/sha256"
	"fmt"
	"reflect"
	"slices"
	"strings"
	"sync"

	"github.com/onceward/onceward/internal/wire"
)

// A compiler turns a type into an encoder, so that a call inspects no types and
// a type that cannot be a key is refused before any call.
type compiler struct {
	useString bool
	dynamic   *sync.Map                 // reflect.Type to encoder, for the types found in interfaces
	known     map[reflect.Type]*encoder // the types begun, so that a recursive one ends
}

// selected compiles the parts of t that sel names. path names t in errors.
func (c *compiler) selected(t reflect.Type, sel *Selection, path string) (encoder, error) {
	switch {
	case sel == nil:
		return c.whole(t, path)
	case t.Kind() == reflect.Pointer:
		elem, err := c.selected(t.Elem(), sel, path)
		return pointerTo(elem), err
	default:
		return c.record(t, sel, path)
	}
}

func (c *compiler) whole(t reflect.Type, path string) (encode encoder, err error) {
	if begun, ok := c.known[t]; ok {
		return func(b *buffer, v reflect.Value) { (*begun)(b, v) }, nil
	}
	c.known[t] = &encode
	if encode, err = identity(t, c.useString, path); encode != nil || err != nil {
		return encode, err
	}
	encode = scalar(t.Kind())
	if encode != nil {
		return encode, nil
	}
	switch t.Kind() {
	case reflect.Pointer:
		elem, err := c.whole(t.Elem(), path)
		return pointerTo(elem), err
	case reflect.Struct:
		return c.record(t, nil, path)
	case reflect.Slice, reflect.Array:
		return c.list(t, path)
	case reflect.Map:
		return c.mapping(t, path)
	case reflect.Interface:
		if t != reflect.TypeFor[context.Context]() {
			return zeroOr(c.anything), nil
		}
	default:
	}
	return nil, fmt.Errorf("%s is a %v, which has no value to compare: exclude it, or give its holder an IdempotencyKey method", path, t)
}

func pointerTo(elem encoder) encoder {
	return zeroOr(func(b *buffer, v reflect.Value) {
		b.tag('p')
		b.add(elem, v.Elem())
	})
}

func (c *compiler) record(t reflect.Type, sel *Selection, path string) (encoder, error) {
	type member struct {
		name   string
		index  int
		encode encoder
	}
	var members []member
	message := isMessage(t)
	for f := range t.Fields() {
		inner, taken := sel.field(f.Name)
		if !taken || f.Name == "_" || isLock(f.Type) || (message && isMessageState(f)) {
			continue
		}
		compile := c.selected
		if message {
			compile = c.messageField(f)
		}
		encode, err := compile(f.Type, inner, path+"."+f.Name)
		if err != nil {
			return nil, err
		}
		members = append(members, member{f.Name, f.Index[0], encode})
	}
	slices.SortFunc(members, func(a, b member) int { return strings.Compare(a.name, b.name) })

	return func(b *buffer, v reflect.Value) {
		start := len(b.bytes)
		b.tag('r')
		for _, m := range members {
			before := len(b.bytes)
			b.bytes = wire.AppendString(b.bytes, m.name)
			if !b.addAndTell(m.encode, field(v, m.index)) {
				b.truncate(before)
			}
		}
		if len(b.bytes) == start+1 {
			b.bytes[start] = tagZero
		} else {
			b.tag(0)
		}
	}, nil
}

func isLock(t reflect.Type) bool {
	t = pointee(t)
	return t == reflect.TypeFor[sync.Mutex]() || t == reflect.TypeFor[sync.RWMutex]()
}

func (c *compiler) list(t reflect.Type, path string) (encoder, error) {
	if t.Kind() == reflect.Slice && t.Elem() == reflect.TypeFor[byte]() {
		return zeroOr(func(b *buffer, v reflect.Value) { addText(b, 'b', v.Bytes()) }), nil
	}
	item, err := c.whole(t.Elem(), path+"[]")
	return func(b *buffer, v reflect.Value) {
		start, set := len(b.bytes), v.Kind() == reflect.Slice && !v.IsNil()
		b.reserve(min(v.Len(), maxCanonical))
		b.integer('l', uint64(v.Len()))
		for i := range v.Len() {
			set = b.addAndTell(item, v.Index(i)) || set
		}
		if !set {
			b.truncate(start)
			b.tag(tagZero)
		}
	}, err
}

// mapping replaces a map's entries by their digest, so that nested maps are not
// copied again at each level.
func (c *compiler) mapping(t reflect.Type, path string) (encoder, error) {
	encodeKey, err := c.whole(t.Key(), "a key of "+path)
	if err != nil {
		return nil, err
	}
	encodeItem, err := c.whole(t.Elem(), path+"[]")
	return zeroOr(func(b *buffer, v reflect.Value) {
		start := len(b.bytes)
		var spans [][2]int // not sized up front, which a cycle would do at every level
		key, item := reflect.New(t.Key()).Elem(), reflect.New(t.Elem()).Elem()
		for entries := v.MapRange(); entries.Next(); {
			from := len(b.bytes)
			key.SetIterKey(entries)
			item.SetIterValue(entries)
			b.add(encodeKey, key)
			b.add(encodeItem, item)
			spans = append(spans, [2]int{from, len(b.bytes)})
		}
		slices.SortFunc(spans, func(x, y [2]int) int { return bytes.Compare(b.bytes[x[0]:x[1]], b.bytes[y[0]:y[1]]) })
		h := sha256.New()
		for _, span := range spans {
			h.Write(b.bytes[span[0]:span[1]])
		}
		b.truncate(start)
		b.bytes = h.Sum(append(b.bytes, 'm'))
	}), err
}

// anything encodes what an interface holds.
func (c *compiler) anything(b *buffer, v reflect.Value) {
	t := v.Elem().Type()
	cached, ok := c.dynamic.Load(t)
	if !ok {
		own := compiler{useString: c.useString, dynamic: c.dynamic, known: map[reflect.Type]*encoder{}}
		encode, err := own.whole(t, t.String())
		if err != nil {
			panic(abort{err})
		}
		name := typeName(t)
		cached, _ = c.dynamic.LoadOrStore(t, encoder(func(b *buffer, v reflect.Value) {
			addText(b, 'i', name)
			encode(b, v)
		}))
	}
	b.add(cached.(encoder), addressable(v.Elem()))
}

// typeName spells out import paths, where reflect gives only a package's name.
func typeName(t reflect.Type) string {
	if t.PkgPath() != "" {
		return t.PkgPath() + "." + t.Name()
	}
	switch t.Kind() {
	case reflect.Pointer:
		return "*" + typeName(t.Elem())
	case reflect.Slice:
		return "[]" + typeName(t.Elem())
	case reflect.Array:
		return fmt.Sprintf("[%d]%s", t.Len(), typeName(t.Elem()))
	case reflect.Map:
		return "map[" + typeName(t.Key()) + "]" + typeName(t.Elem())
	default:
		return t.String()
	}
}
