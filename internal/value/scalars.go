package value

import (
	"encoding/binary"
	"math"
	"reflect"

	"github.com/onceward/onceward/internal/wire"
)

// scalar returns nil for a kind that is not one.
func scalar(k reflect.Kind) encoder {
	switch k {
	case reflect.Bool:
		return zeroOr(func(b *buffer, _ reflect.Value) { b.tag('t') })
	case reflect.Int, reflect.Int8, reflect.Int16, reflect.Int32, reflect.Int64:
		return zeroOr(encodeInt)
	case reflect.Uint, reflect.Uint8, reflect.Uint16, reflect.Uint32, reflect.Uint64, reflect.Uintptr:
		return zeroOr(func(b *buffer, v reflect.Value) { b.integer('+', v.Uint()) })
	case reflect.Float32, reflect.Float64:
		return func(b *buffer, v reflect.Value) { b.float(v.Float()) }
	case reflect.Complex64, reflect.Complex128:
		return encodeComplex
	case reflect.String:
		return zeroOr(func(b *buffer, v reflect.Value) { addText(b, 's', v.String()) })
	default:
		return nil
	}
}

func zeroOr(encode encoder) encoder {
	return func(b *buffer, v reflect.Value) {
		if v.IsZero() {
			b.tag(tagZero)
		} else {
			encode(b, v)
		}
	}
}

func encodeInt(b *buffer, v reflect.Value) {
	if n := v.Int(); n < 0 {
		b.integer('-', -uint64(n))
	} else {
		b.integer('+', uint64(n))
	}
}

func encodeComplex(b *buffer, v reflect.Value) {
	c := v.Complex()
	if c == 0 {
		b.tag(tagZero)
		return
	}
	b.tag('c')
	b.float(real(c))
	b.float(imag(c))
}

func (b *buffer) integer(tag byte, n uint64) { b.bytes = binary.AppendUvarint(append(b.bytes, tag), n) }

func (b *buffer) float(f float64) {
	switch {
	case f == 0: // negative zero too, which equals it
		b.tag(tagZero)
	case math.IsNaN(f):
		b.bytes = binary.BigEndian.AppendUint64(append(b.bytes, 'f'), 0x7FF8<<48)
	default:
		b.bytes = binary.BigEndian.AppendUint64(append(b.bytes, 'f'), math.Float64bits(f))
	}
}

func addText[S string | []byte](b *buffer, tag byte, s S) {
	b.reserve(len(s))
	b.bytes = wire.AppendString(append(b.bytes, tag), s)
}
