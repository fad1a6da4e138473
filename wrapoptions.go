package onceward

import (
	"errors"
	"reflect"

	"github.com/onceward/onceward/internal/value"
)

// A WrapOption configures [Wrap].
type WrapOption interface{ applyWrap(*wrapping) }

// A HashSetting is an option of [Wrap], or, given to [New], its default.
type HashSetting interface {
	Option
	WrapOption
}

type wrapping struct {
	settings
	keying
	noting noting
}

// keying says how an argument becomes a key.
type keying struct {
	hasher               Hasher
	fields               []string
	including, excluding bool
	checkRest            bool
	allowEmpty           bool
}

func (k *keying) selection(arg reflect.Type) (*value.Selection, error) {
	switch {
	case k.including && k.excluding:
		return nil, errors.New("Include and Exclude cannot be used together")
	case k.including && len(k.fields) == 0:
		return nil, errors.New("no field is included, so every call would share one key")
	case len(k.fields) == 0:
		return nil, nil
	default:
		return value.Select(arg, k.fields, k.excluding)
	}
}

type wrapOption func(*keying)

func (o wrapOption) applyWrap(w *wrapping) { o(&w.keying) }

type hashSetting Hasher

func (h hashSetting) applyGuard(g *Guard)   { g.hasher = Hasher(h) }
func (h hashSetting) applyWrap(w *wrapping) { w.hasher = Hasher(h) }

// Hash sets how an argument becomes a key. The default is [HashCode].
func Hash(h Hasher) HashSetting { return hashSetting(h) }

// Include makes the key from these fields of the argument alone. A field has its
// Go name, and a nested one a dotted path, such as "User.ID". A call in which
// all of them are empty or absent gets [ErrInvalidKey]; the number 0 is not empty.
func Include(fields ...string) WrapOption {
	return wrapOption(func(k *keying) { k.fields, k.including = append(k.fields, fields...), true })
}

// Exclude makes the key from all the argument's fields but these, which are
// named as for [Include].
func Exclude(fields ...string) WrapOption {
	return wrapOption(func(k *keying) { k.fields, k.excluding = append(k.fields, fields...), true })
}

// CheckRest makes the fields that are left out of the key a fingerprint: a call
// with the same key and other values in them gets [ErrMismatch], not a replay.
func CheckRest() WrapOption {
	return wrapOption(func(k *keying) { k.checkRest = true })
}

// AllowEmpty accepts an argument whose included fields are all empty, or whose
// IdempotencyKey is. All such calls are then one call, and share its result.
func AllowEmpty() WrapOption {
	return wrapOption(func(k *keying) { k.allowEmpty = true })
}
