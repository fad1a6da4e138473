package caller

import (
	"crypto/rand"
	"errors"
	"fmt"
	"strings"
)

// MaxKey is the length of the longest key that a client may send.
const MaxKey = 255

// Each completes the sentence "The idempotency key …".
var (
	errKeyEmpty     = errors.New("is empty")
	ErrKeyLong      = errors.New("is over 255 characters")
	ErrKeyCharacter = errors.New("has a character that is not printable ASCII")
	errKeyQuoting   = errors.New("starts with a quote, but is not one quoted string")
	ErrKeyTwice     = errors.New("was sent twice, with different values")
)

// ParseKeys reads the key from each of its header's values, which must agree.
func ParseKeys(values []string) (key string, err error) {
	for i, value := range values {
		next, err := ParseKey(value)
		if err != nil {
			return "", err
		}
		if i > 0 && next != key {
			return "", ErrKeyTwice
		}
		key = next
	}
	return key, nil
}

// ParseKey takes a bare key, or a structured-field string (RFC 9651, 3.3.3).
func ParseKey(value string) (key string, err error) {
	key = strings.Trim(value, " \t")
	if strings.HasPrefix(key, `"`) {
		if key, err = unquote(key); err != nil {
			return "", err
		}
	}
	return key, CheckKey(key)
}

// CheckKey says what is wrong with a key, if anything.
func CheckKey(key string) error {
	switch {
	case key == "":
		return errKeyEmpty
	case len(key) > MaxKey:
		return ErrKeyLong
	case strings.ContainsFunc(key, func(r rune) bool { return r < ' ' || r > '~' }):
		return ErrKeyCharacter
	default:
		return nil
	}
}

func unquote(s string) (string, error) {
	var key []byte
	for i := 1; i < len(s); i++ {
		switch last := i == len(s)-1; {
		case s[i] == '"' && last:
			return string(key), nil
		case s[i] == '"':
			return "", errKeyQuoting
		case s[i] == '\\':
			i++
			if last || (s[i] != '"' && s[i] != '\\') {
				return "", errKeyQuoting
			}
		}
		key = append(key, s[i])
	}
	return "", errKeyQuoting
}

// NewKey returns a random UUID.
func NewKey() string {
	var b [16]byte
	_, _ = rand.Read(b[:]) // it never fails
	b[6], b[8] = b[6]&0x0f|0x40, b[8]&0x3f|0x80
	return fmt.Sprintf("%x-%x-%x-%x-%x", b[:4], b[4:6], b[6:8], b[8:10], b[10:])
}
