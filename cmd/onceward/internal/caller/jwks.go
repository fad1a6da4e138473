package caller

import (
	"bytes"
	"context"
	"crypto/rsa"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"net/url"
	"os"
	"time"

	"github.com/go-jose/go-jose/v4"
)

const (
	largestKeySet = 1 << 20
	leastRSABits  = 2048 // RFC 7518, 3.3
)

// KeysAt returns the keys at a URL, which is not asked until a token comes.
func KeysAt(location string, log *slog.Logger) (*KeySet, error) {
	u, err := url.Parse(location)
	if err != nil || (u.Scheme != "https" && u.Scheme != "http") || u.Hostname() == "" || u.User != nil {
		return nil, errors.New("want a file, or an https or http URL with no credentials")
	}
	return &KeySet{log: log, read: func(ctx context.Context) ([]byte, error) { return fetch(ctx, location) }}, nil
}

// KeysInFile returns the keys in a file, which must be readable now.
func KeysInFile(path string, log *slog.Logger) (*KeySet, error) {
	s := &KeySet{log: log, tried: time.Now(), read: func(context.Context) ([]byte, error) {
		file, err := os.Open(path)
		if err != nil {
			return nil, err
		}
		defer func() { _ = file.Close() }() // it was only read
		return readKeySet(file)
	}}
	var err error
	s.keys, err = s.load()
	return s, err
}

// keyClient follows no redirect, which could lead from https to http.
var keyClient = &http.Client{CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }}

func fetch(ctx context.Context, location string) ([]byte, error) {
	req, err := http.NewRequestWithContext(ctx, http.MethodGet, location, nil)
	if err != nil {
		return nil, err
	}
	res, err := keyClient.Do(req)
	if err != nil {
		return nil, err
	}
	defer func() { _ = res.Body.Close() }()
	if res.StatusCode != http.StatusOK {
		return nil, fmt.Errorf("%s answered with status %d", location, res.StatusCode)
	}
	return readKeySet(res.Body)
}

func readKeySet(r io.Reader) ([]byte, error) {
	data, err := io.ReadAll(io.LimitReader(r, largestKeySet+1))
	if len(data) > largestKeySet {
		return nil, errors.New("the key set is over 1 MiB")
	}
	return data, err
}

// parseKeys skips the keys that it cannot use, as RFC 7517, section 5, advises.
func parseKeys(data []byte) (keys []jose.JSONWebKey, err error) {
	var set struct{ Keys []json.RawMessage }
	if json.Unmarshal(bytes.TrimPrefix(data, []byte("\uFEFF")), &set) != nil {
		return nil, errors.New(`it is not a JSON Web Key Set, such as {"keys": [...]}`)
	}
	for _, text := range set.Keys {
		var key jose.JSONWebKey
		if key.UnmarshalJSON(text) == nil && canVerify(key.Public()) {
			keys = append(keys, key.Public())
		}
	}
	if keys == nil {
		return nil, errors.New("it has no public signing key: RSA of 2048 bits or more, ECDSA or Ed25519")
	}
	return keys, nil
}

func canVerify(key jose.JSONWebKey) bool {
	if public, ok := key.Key.(*rsa.PublicKey); ok && public.N.BitLen() < leastRSABits {
		return false
	}
	return key.Valid() && (key.Use == "" || key.Use == "sig")
}
