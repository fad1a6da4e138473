package onceward

import (
	"fmt"
	"strings"
)

// A Hasher is a way to make a key from an argument. The zero Hasher is [HashCode].
type Hasher struct {
	useString bool
	custom    func(parts ...any) (string, error)
}

var (
	// HashCode is SHA-256 over a canonical form of the value, unexported fields
	// included. It is the same in every process, on every platform and in every
	// release. Different values never share a key, unless their type states its
	// own identity with the method
	//
	//	IdempotencyKey() string
	HashCode = Hasher{}

	// ToString is HashCode, except that a value with a String method counts by
	// that. Values that print alike share a key.
	ToString = Hasher{useString: true}
)

// HashFunc returns a Hasher of your own. fn is given the argument or, under
// [Include] or [Exclude], the picked fields in the order of their declaration.
// What it returns is the key, as it is.
func HashFunc(fn func(parts ...any) (key string, err error)) Hasher { return Hasher{custom: fn} }

// HasherNamed returns "hashCode" or "toString", in any letter case, and
// [ErrHashStrategy] for any other name.
func HasherNamed(name string) (Hasher, error) {
	switch strings.ToLower(name) {
	case "hashcode":
		return HashCode, nil
	case "tostring":
		return ToString, nil
	default:
		return Hasher{}, fmt.Errorf("%w %q: use hashCode or toString", ErrHashStrategy, name)
	}
}
