package value

// The canonical form of a value, which stored keys depend on: it never changes.
// Each value starts with a tag. Numbers are varints, and a text is its length
// and then its bytes.
//
//	z                          the zero value of any type
//	t                          true
//	+ n, - n                   an integer of any width: its sign and magnitude
//	f bits                     a float64, in 8 bytes; every NaN is one value
//	c real imaginary           a complex number
//	s text                     a string
//	b text                     a slice of bytes that is not nil
//	l count items              an array, or a slice that is not nil
//	m SHA-256                  a map that is not nil: its sorted entries, hashed
//	p value                    a pointer that is not nil
//	i text value               an interface: the dynamic type's name, and its value
//	r (text value)… 0          a struct: the fields that are not zero, sorted by name
//	k text                     a type that is known by a text: see identity.go

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"reflect"
	"sync"
)

const (
	tagZero = 'z'

	// maxCanonical also bounds the time that a value with shared pointers can take.
	maxCanonical = 256 << 20
	// maxPooled keeps one huge argument from pinning its buffer.
	maxPooled = 64 << 10
)

var (
	errTooDeep  = fmt.Errorf("it has a cycle, or is nested over %d levels deep", maxDepth)
	errTooLarge = errors.New("it is over the limit of 256 MiB")
)

// A Canon gives the canonical form of the values of one type.
type Canon struct{ encode encoder }

// NewCanon returns the Canon of the selected parts of t, or an error that names
// a part with no canonical form. With useString, a value with a String method
// counts by that.
func NewCanon(t reflect.Type, sel *Selection, useString bool) (*Canon, error) {
	c := compiler{useString: useString, dynamic: new(sync.Map), known: map[reflect.Type]*encoder{}}
	encode, err := c.selected(t, sel, rootName(t))
	return &Canon{encode}, err
}

var buffers = sync.Pool{New: func() any { return new(buffer) }}

// Digest returns the SHA-256 of prefix and the canonical form of an addressable value.
func (c *Canon) Digest(prefix []byte, v reflect.Value) (sum [sha256.Size]byte, err error) {
	b := buffers.Get().(*buffer)
	*b = buffer{bytes: append(b.bytes[:0], prefix...)}
	defer func() {
		switch p := recover().(type) {
		case nil:
		case abort:
			err = p.error
		default:
			err = fmt.Errorf("one of its methods panicked: %v", p)
		}
		if cap(b.bytes) <= maxPooled {
			buffers.Put(b)
		}
	}()
	b.add(c.encode, v)
	return sha256.Sum256(b.bytes), nil
}

// An encoder appends the canonical form of an addressable value.
type encoder func(*buffer, reflect.Value)

// abort is the panic that ends a walk.
type abort struct{ error }

type buffer struct {
	bytes   []byte
	depth   int
	dropped int // bytes that were written and taken back
}

func (b *buffer) add(encode encoder, v reflect.Value) {
	b.depth++
	if b.depth > maxDepth {
		panic(abort{errTooDeep})
	}
	encode(b, v)
	b.reserve(0)
	b.depth--
}

func (b *buffer) reserve(n int) {
	if len(b.bytes)+b.dropped+n > maxCanonical {
		panic(abort{errTooLarge})
	}
}

func (b *buffer) tag(tag byte) { b.bytes = append(b.bytes, tag) }

func (b *buffer) truncate(n int) {
	b.dropped += len(b.bytes) - n
	b.bytes = b.bytes[:n]
}

// addAndTell appends a value, and reports whether it is other than zero.
func (b *buffer) addAndTell(encode encoder, v reflect.Value) bool {
	start := len(b.bytes)
	b.add(encode, v)
	return b.bytes[start] != tagZero
}

func rootName(t reflect.Type) string {
	if t.Kind() == reflect.Struct && t.Name() == "" {
		return "argument"
	}
	return t.String()
}
