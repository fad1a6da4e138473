package onceward

import (
	"encoding/base64"
	"errors"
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

	refuseEmpty bool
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
	k.refuseEmpty = !s.allowEmpty && picked.MayBeNameless(arg) && (picked != nil || k.custom == nil)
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

var errEmptyKey = errors.New("all that its key is made from is empty, so different calls would share one result; " +
	"fill it in, or use AllowEmpty if such calls are one call")

func (k *keyer) key(arg reflect.Value) (string, error) {
	key, err := k.hash(arg) // first, since it reports a method that panics
	if err == nil && k.refuseEmpty && k.picked.Nameless(arg) {
		return "", k.unusable(errEmptyKey)
	}
	return key, err
}

func (k *keyer) hash(arg reflect.Value) (string, error) {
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
