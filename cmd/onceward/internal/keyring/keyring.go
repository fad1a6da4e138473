// Package keyring reads encryption keys from text. No error quotes that text.
package keyring

import (
	"encoding/base64"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"strings"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

const (
	keySize = 32
	maxText = 64 << 10
)

// Read returns one or more keys, which are in base64 or hex, and on lines of
// their own or between commas. A # begins a comment.
func Read(r io.Reader) ([][]byte, error) {
	text, err := io.ReadAll(io.LimitReader(transform.NewReader(r, unicode.BOMOverride(transform.Nop)), maxText+1))
	if err != nil {
		return nil, err
	}
	if len(text) > maxText {
		return nil, fmt.Errorf("it is longer than %d KiB", maxText>>10)
	}
	var keys [][]byte
	for i, line := range strings.Split(string(text), "\n") {
		line, _, _ = strings.Cut(line, "#")
		for word := range strings.FieldsSeq(strings.ReplaceAll(line, ",", " ")) {
			key, err := decode(word)
			if err != nil || len(key) != keySize {
				return nil, fmt.Errorf("key %d, on line %d, is not %d bytes in base64 or hex; make one with: openssl rand -base64 %[3]d",
					len(keys)+1, i+1, keySize)
			}
			keys = append(keys, key)
		}
	}
	if len(keys) == 0 {
		return nil, errors.New("it holds no key")
	}
	return keys, nil
}

var urlAlphabet = strings.NewReplacer("-", "+", "_", "/")

func decode(word string) ([]byte, error) {
	if len(word) == hex.EncodedLen(keySize) {
		return hex.DecodeString(word)
	}
	return base64.RawStdEncoding.DecodeString(urlAlphabet.Replace(strings.TrimSuffix(word, "=")))
}
