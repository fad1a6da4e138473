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
	ptr := reflect.PointerTo(t)
	_, standard := standardTypes[t]
	// A protobuf message's String changes from build to build, on purpose.
	if useString && !standard && !isMessage(t) && ptr.Implements(reflect.TypeFor[fmt.Stringer]()) {
		return byText(t, through(fmt.Stringer.String)), nil
	}
	if ptr.Implements(reflect.TypeFor[keyed]()) {
		if err := checkOwnKey(t, path); err != nil {
			return nil, err
		}
		return byText(t, through(keyed.IdempotencyKey)), nil
	}
	if text := standardText(t); text != nil {
		return byText(t, text), nil
	}
	return nil, nil
}

// checkOwnKey refuses a struct whose IdempotencyKey may be an embedded field's,
// which would say nothing of its other fields. Reflection cannot tell.
func checkOwnKey(t reflect.Type, path string) error {
	if t.Kind() != reflect.Struct || t.NumField() == 1 {
		return nil
	}
	for f := range t.Fields() {
		if key := reflect.TypeFor[keyed](); f.Anonymous && (f.Type.Implements(key) || reflect.PointerTo(f.Type).Implements(key)) {
			return fmt.Errorf("%s embeds %s, whose IdempotencyKey would stand for its other fields too: give that field a name", path, f.Name)
		}
	}
	return nil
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
	reflect.TypeFor[time.Location]():   through((*time.Location).String),
	reflect.TypeFor[big.Int]():         through(func(n *big.Int) string { return n.Text(16) }),
	reflect.TypeFor[big.Rat]():         through((*big.Rat).RatString),
	reflect.TypeFor[big.Float]():       through(func(f *big.Float) string { return f.Text('p', 0) }),
	reflect.TypeFor[net.IP]():          through((*net.IP).String),
	reflect.TypeFor[netip.Addr]():      through((*netip.Addr).String),
	reflect.TypeFor[netip.AddrPort]():  through(func(a *netip.AddrPort) string { return fmt.Sprint(a.Addr(), " ", a.Port()) }),
	reflect.TypeFor[netip.Prefix]():    through(func(p *netip.Prefix) string { return fmt.Sprint(p.Addr(), " ", p.Bits()) }),
	reflect.TypeFor[url.Userinfo]():    through((*url.Userinfo).String),
	reflect.TypeFor[regexp.Regexp]():   through((*regexp.Regexp).String),
	reflect.TypeFor[strings.Builder](): through((*strings.Builder).String),
	reflect.TypeFor[bytes.Buffer]():    through((*bytes.Buffer).String),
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
