package onceward

import (
	"encoding/base64"
	"fmt"
	"reflect"

	"github.com/onceward/onceward/internal/value"
	"github.com/onceward/onceward/internal/wire"
)

// keyText is base64url with "." for "-", so that no key looks like a flag.
var keyText = base64.NewEncoding("ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789._").WithPadding(base64.NoPadding)

// A keyer makes the keys of one wrapped function.
type keyer struct {
	name   string
	prefix []byte // the name, as it is hashed
	picked *value.Selection
	custom func(parts ...any) (string, error)
	canon  *value.Canon // nil with custom
	rest   *value.Canon // nil without CheckRest
}

func newKeyer(name string, arg reflect.Type, s *keying) (*keyer, error) {
	if err := (id{name, "-"}).check(); err != nil {
		return nil, err
	}
	picked, err := s.selection(arg)
	if err != nil {
		return nil, fmt.Errorf("%w for %q: %w", ErrFilter, name, err)
	}
	k := &keyer{name: name, prefix: wire.AppendString(nil, name), picked: picked, custom: s.hasher.custom}
	if k.custom == nil {
		if k.canon, err = value.NewCanon(arg, picked, s.hasher.useString); err != nil {
			return nil, k.unusable(err)
		}
	}
	if !s.checkRest {
		return k, nil
	}
	rest := picked.Rest()
	if picked == nil && value.HasFields(arg) {
		rest, _ = value.Select(arg, nil, true) // every field, whatever identity the type states
	}
	if k.rest, err = value.NewCanon(arg, rest, false); err != nil {
		return nil, fmt.Errorf("onceward: %q cannot use CheckRest: %w", name, err)
	}
	return k, nil
}

func (k *keyer) key(arg reflect.Value) (string, error) {
	if k.custom != nil {
		key, err := k.custom(k.picked.Parts(arg)...)
		if err != nil {
			return "", k.unusable(err)
		}
		return key, id{k.name, key}.check()
	}
	sum, err := k.canon.Digest(k.prefix, arg)
	if err != nil {
		return "", k.unusable(err)
	}
	var text [64]byte
	return string(keyText.AppendEncode(text[:0], sum[:])), nil
}

func (k *keyer) fingerprint(arg reflect.Value) ([]byte, error) {
	if k.rest == nil {
		return nil, nil
	}
	sum, err := k.rest.Digest(k.prefix, arg)
	if err != nil {
		return nil, k.unusable(err)
	}
	return sum[:], nil
}

func (k *keyer) unusable(err error) error {
	return fmt.Errorf("%w: the argument of %q gives no key: %w", ErrInvalidKey, k.name, err)
}
