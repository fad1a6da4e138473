package oncehttp

import (
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"strings"
)

const maxKeyLength = 255

// Each completes the sentence "The idempotency key …".
var (
	errKeyEmpty     = errors.New("is empty")
	errKeyLong      = errors.New("is over 255 characters")
	errKeyCharacter = errors.New("has a character that is not printable ASCII")
	errKeyQuoting   = errors.New("starts with a quote, but is not one quoted string")
	errKeyTwice     = errors.New("was sent twice, with different values")
)

// parseKeys reads the key from each of its header's values, which must agree.
func parseKeys(values []string) (key string, err error) {
	for i, value := range values {
		next, err := parseKey(value)
		if err != nil {
			return "", err
		}
		if i > 0 && next != key {
			return "", errKeyTwice
		}
		key = next
	}
	return key, nil
}

// parseKey takes a bare key, or a structured-field string (RFC 9651, 3.3.3).
func parseKey(value string) (key string, err error) {
	key = strings.Trim(value, " \t")
	if strings.HasPrefix(key, `"`) {
		if key, err = unquote(key); err != nil {
			return "", err
		}
	}
	return key, checkKey(key)
}

func checkKey(key string) error {
	switch {
	case key == "":
		return errKeyEmpty
	case len(key) > maxKeyLength:
		return errKeyLong
	case strings.ContainsFunc(key, func(r rune) bool { return r < ' ' || r > '~' }):
		return errKeyCharacter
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
			if i++; last || (s[i] != '"' && s[i] != '\\') {
				return "", errKeyQuoting
			}
		}
		key = append(key, s[i])
	}
	return "", errKeyQuoting
}

// callerSeparator cannot be part of a client's key.
const callerSeparator = "\x1f"

// JoinKey returns the key that a client's key is stored under, for a caller with
// the given [Scope]. It starts with the client's key, so a prefix query finds it.
func JoinKey(clientKey, scope string) string {
	if scope == "" {
		return clientKey
	}
	return clientKey + callerSeparator + callerOf(scope)
}

// callerOf returns the digest of a scope, or "" for none.
func callerOf(scope string) string {
	if scope == "" {
		return ""
	}
	digest := sha256.Sum256([]byte(scope))
	return hex.EncodeToString(digest[:16])
}

// SplitKey returns the client's part of a stored key, and the digest of the
// caller's scope, which is empty if there was none.
func SplitKey(stored string) (clientKey, caller string) {
	clientKey, caller, _ = strings.Cut(stored, callerSeparator)
	return clientKey, caller
}
