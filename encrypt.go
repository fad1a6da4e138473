package onceward

import (
	"github.com/onceward/onceward/internal/seal"
	"github.com/onceward/onceward/internal/wire"
)

// Encrypt stores results and permanent errors encrypted, with AES-256-GCM. Each
// key is 32 random bytes. The first encrypts and all decrypt, so to rotate, give
// every process the new key last, and then move it to the front.
//
// Names, keys, notes and fingerprints stay readable, as do results that were
// stored before. A result whose key is missing gives [ErrDamaged].
func Encrypt(keys ...[]byte) Option {
	return guardOption(func(g *Guard) { g.keys, g.badKeys = seal.NewRing(keys) })
}

// binding ties a sealed outcome to its record, so that it cannot be moved to
// another call, or to another request or caller under the same key.
func (e *envelope) binding(i id) []byte {
	b := wire.AppendString([]byte{byte(e.kind)}, i.name)
	return wire.AppendString(wire.AppendString(b, i.key), e.fingerprint)
}

func (e *envelope) seal(i id, keys seal.Ring) {
	if keys != nil && e.hasOutcome() {
		e.sealed = keys.Seal(e.appendTail(nil), e.binding(i))
		e.flags |= flagSealed
	}
}

func (e *envelope) unseal(i id, keys seal.Ring) error {
	if e.flags&flagSealed == 0 {
		return nil
	}
	tail, err := keys.Open(e.sealed, e.binding(i))
	if err != nil {
		return err
	}
	e.flags &^= flagSealed
	return e.readTail(wire.NewReader(tail))
}
