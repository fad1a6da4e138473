// Package seal encrypts stored bytes with AES-256-GCM, under keys that can be
// rotated.
package seal

// A sealed message:
//
//	┌─────────┬──────────┬────────────┬──────────┐
//	│ key id  │ salt     │ ciphertext │ GCM tag  │
//	│ 4 bytes │ 24 bytes │            │ 16 bytes │
//	└─────────┴──────────┴────────────┴──────────┘
//
// Each message has an AES key of its own, derived from the salt by HKDF. Random
// GCM nonces under one key would be safe for only 2³² messages.

import (
	"bytes"
	"crypto/aes"
	"crypto/cipher"
	"crypto/hkdf"
	"crypto/rand"
	"crypto/sha256"
	"errors"
	"fmt"
	"slices"
)

// KeySize is the length of a key, in bytes.
const KeySize = 32

const (
	idSize     = 4
	saltSize   = 24
	headerSize = idSize + saltSize
)

// A Ring holds keys. The first seals, and all open. A nil Ring has none.
type Ring []key

type key struct{ id, secret []byte }

// NewRing copies one or more keys.
func NewRing(secrets [][]byte) (Ring, error) {
	if len(secrets) == 0 {
		return nil, errors.New("no encryption key was given")
	}
	ring := make(Ring, len(secrets))
	for i, secret := range secrets {
		if len(secret) != KeySize {
			return nil, fmt.Errorf("encryption key %d has %d bytes, and needs %d random ones", i+1, len(secret), KeySize)
		}
		ring[i] = key{id: derive(secret, "onceward key id", idSize), secret: slices.Clone(secret)}
	}
	return ring, nil
}

// Seal encrypts plain, so that it opens only with the same binding.
func (r Ring) Seal(plain, binding []byte) []byte {
	sealed := make([]byte, headerSize, headerSize+len(plain)+16)
	copy(sealed, r[0].id)
	_, _ = rand.Read(sealed[idSize:]) // it never fails
	return r[0].cipher(sealed[idSize:]).Seal(sealed, zeroNonce, plain, binding)
}

// ErrNoKey is matched by the error for a message whose key the Ring does not have.
var ErrNoKey = errors.New("it is encrypted with a key")

// Open undoes Seal.
func (r Ring) Open(sealed, binding []byte) ([]byte, error) {
	if len(sealed) < headerSize {
		return nil, errors.New("it is encrypted, and cut short")
	}
	err := fmt.Errorf("%w (id %x) that was not given", ErrNoKey, sealed[:idSize])
	for _, k := range r {
		if !bytes.Equal(k.id, sealed[:idSize]) {
			continue
		}
		if plain, err := k.cipher(sealed[idSize:headerSize]).Open(nil, zeroNonce, sealed[headerSize:], binding); err == nil {
			return plain, nil
		}
		err = errors.New("it is encrypted, and was changed or moved from another record")
	}
	return nil, err
}

var zeroNonce = make([]byte, 12)

func (k key) cipher(salt []byte) cipher.AEAD {
	return must(cipher.NewGCM(must(aes.NewCipher(derive(k.secret, "onceward message "+string(salt), KeySize)))))
}

func derive(secret []byte, purpose string, size int) []byte {
	return must(hkdf.Expand(sha256.New, secret, purpose, size))
}

// must is for calls that fail only on a wrong size, which is fixed here.
func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}
