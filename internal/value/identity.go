package value

import (
	"bytes"
	"fmt"
	"math/big"
	"net"
	"net/netip"
	"net/url"
	"reflect"
	"regexp"
	"strconv"
	"strings"
	"sync"
	"time"
)

type keyed interface{ IdempotencyKey() string }

// identity returns the encoder of a type that is known by a text and not by its
// fields, or nil.
func identity(t reflect.Type, useString bool, path string) (encoder, error) {
	if t.Kind() == reflect.Pointer || t.Kind() == reflect.Interface {
		return nil, nil
	}
	if implements[keyed](t) {
		if name := embedded[keyed](t); name != "" && t.NumField() > 1 {
			return nil, fmt.Errorf("%s embeds %s, whose IdempotencyKey would stand for its other fields too: give that field a name", path, name)
		}
		return byText(t, through(keyed.IdempotencyKey)), nil
	}
	// A protobuf message's String changes from build to build, on purpose.
	_, standard := standardTypes[t]
	if useString && !standard && implements[fmt.Stringer](t) && embedded[fmt.Stringer](t) == "" && !isMessage(t) {
		return byText(t, through(fmt.Stringer.String)), nil
	}
	if text := standardText(t); text != nil {
		return byText(t, text), nil
	}
	return nil, nil
}

// embedded names a field from which a struct may have inherited the methods of I,
// which then know nothing of its other fields. Reflection cannot tell if it did.
func embedded[I any](t reflect.Type) string {
	if t.Kind() == reflect.Struct {
		for f := range t.Fields() {
			if f.Anonymous && (f.Type.Implements(reflect.TypeFor[I]()) || implements[I](f.Type)) {
				return f.Name
			}
		}
	}
	return ""
}

// textFunc takes a pointer to the value.
type textFunc func(ptr reflect.Value) string

func through[T any](text func(T) string) textFunc {
	return func(ptr reflect.Value) string { return text(ptr.Interface().(T)) }
}

// byText counts a value as zero if it has the text of the zero value, so that a
// new field that is left zero changes no key.
func byText(t reflect.Type, text textFunc) encoder {
	zeroText := sync.OnceValues(func() (s string, ok bool) {
		defer func() { _ = recover() }() // a method need not work on the zero value
		return text(reflect.New(t)), true
	})
	return zeroOr(func(b *buffer, v reflect.Value) {
		s := text(v.Addr())
		if zero, ok := zeroText(); ok && s == zero {
			b.tag(tagZero)
		} else {
			addText(b, 'k', s)
		}
	})
}

// standardTypes have several forms of one value, or fields that a Go release may change.
var standardTypes = map[reflect.Type]textFunc{
	reflect.TypeFor[time.Time](): through(func(t *time.Time) string {
		return strconv.FormatInt(t.Unix(), 10) + "." + strconv.Itoa(t.Nanosecond())
	}),
	reflect.TypeFor[time.Location]():   through(zoneText),
	reflect.TypeFor[big.Int]():         through(func(n *big.Int) string { return n.Text(16) }),
	reflect.TypeFor[big.Rat]():         through((*big.Rat).RatString),
	reflect.TypeFor[big.Float]():       through(floatText),
	reflect.TypeFor[net.IP]():          through((*net.IP).String),
	reflect.TypeFor[netip.Addr]():      through((*netip.Addr).String),
	reflect.TypeFor[netip.AddrPort]():  through(func(a *netip.AddrPort) string { return fmt.Sprint(a.Addr(), " ", a.Port()) }),
	reflect.TypeFor[netip.Prefix]():    through(func(p *netip.Prefix) string { return fmt.Sprint(p.Addr(), " ", p.Bits()) }),
	reflect.TypeFor[url.Userinfo]():    through((*url.Userinfo).String),
	reflect.TypeFor[regexp.Regexp]():   regexpText,
	reflect.TypeFor[strings.Builder](): through((*strings.Builder).String),
	reflect.TypeFor[bytes.Buffer]():    through((*bytes.Buffer).String),
}

// zoneText tells fixed zones apart, whose names may be empty.
func zoneText(zone *time.Location) string {
	_, offset := time.Unix(1e9, 0).In(zone).Zone()
	return fmt.Sprint(zone, " ", offset)
}

func floatText(f *big.Float) string {
	if f.Sign() == 0 {
		return "0"
	}
	return f.Text('p', 0)
}

// regexpText adds whether matches are leftmost-longest, which no method tells.
func regexpText(ptr reflect.Value) string {
	return fmt.Sprint(ptr.Elem().FieldByName("longest"), " ", ptr.Interface())
}

// standardText also covers a struct type that is defined from a standard one,
// as in "type Date time.Time".
func standardText(t reflect.Type) textFunc {
	if text, ok := standardTypes[t]; ok || t.Kind() != reflect.Struct {
		return text
	}
	for standard, text := range standardTypes {
		if ptr := reflect.PointerTo(standard); reflect.PointerTo(t).ConvertibleTo(ptr) {
			return func(v reflect.Value) string { return text(v.Convert(ptr)) }
		}
	}
	return nil
}
