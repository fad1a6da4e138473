package caller

import (
	"context"
	"crypto/ecdsa"
	"crypto/ed25519"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/rsa"
	"encoding/base64"
	"encoding/json"
	"errors"
	"log/slog"
	"maps"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/go-jose/go-jose/v4"
)

var quiet = slog.New(slog.DiscardHandler)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func newKey(id string) jose.JSONWebKey {
	return jose.JSONWebKey{Key: must(ecdsa.GenerateKey(elliptic.P256(), rand.Reader)), KeyID: id, Algorithm: "ES256"}
}

func published(keys ...jose.JSONWebKey) []byte {
	var set jose.JSONWebKeySet
	for _, key := range keys {
		set.Keys = append(set.Keys, key.Public())
	}
	return must(json.Marshal(set))
}

// sign returns a token for ann that is good but for changes, in which nil removes a claim.
func sign(key jose.JSONWebKey, changes map[string]any) string {
	all := map[string]any{"iss": "us", "aud": "shop", "sub": "ann", "exp": time.Now().Add(time.Hour).Unix()}
	maps.Copy(all, changes)
	maps.DeleteFunc(all, func(_ string, value any) bool { return value == nil })
	signer := must(jose.NewSigner(jose.SigningKey{Algorithm: jose.SignatureAlgorithm(key.Algorithm), Key: key}, nil))
	return must(must(signer.Sign(must(json.Marshal(all)))).CompactSerialize())
}

func verifierOf(keys ...jose.JSONWebKey) *Verifier {
	set := &KeySet{log: quiet, read: func(context.Context) ([]byte, error) { return published(keys...), nil }}
	return &Verifier{Keys: set, Issuer: "us", Audiences: []string{"shop"}}
}

func TestOnlyAGoodTokenPasses(t *testing.T) {
	key := newKey("a")
	rsaKey := jose.JSONWebKey{Key: must(rsa.GenerateKey(rand.Reader, 2048)), KeyID: "r", Algorithm: "RS256"}
	edKey := jose.JSONWebKey{Key: ed25519.NewKeyFromSeed(make([]byte, 32)), Algorithm: "EdDSA"}
	v := verifierOf(key, rsaKey, edKey)
	good, bob := strings.Split(sign(key, nil), "."), strings.Split(sign(key, map[string]any{"sub": "bob"}), ".")
	in := func(d time.Duration) int64 { return time.Now().Add(d).Unix() }
	for name, c := range map[string]struct {
		token string
		want  error
	}{
		"ECDSA":                {sign(key, nil), nil},
		"RSA":                  {sign(rsaKey, nil), nil},
		"Ed25519, with no kid": {sign(edKey, nil), nil},
		"one of two audiences": {sign(key, map[string]any{"aud": []string{"bank", "shop"}}), nil},
		"a clock that is fast": {sign(key, map[string]any{"nbf": in(30 * time.Second)}), nil},
		"nonsense":             {"a.b.c", errMalformed},
		"too long":             {sign(key, map[string]any{"pad": strings.Repeat("a", longestToken)}), errMalformed},
		"alg none":             {base64.RawURLEncoding.EncodeToString([]byte(`{"alg":"none","kid":"a"}`)) + "." + good[1] + ".", errMalformed},
		"a public key as HMAC": {sign(jose.JSONWebKey{Key: published(rsaKey), KeyID: "r", Algorithm: "HS256"}, nil), errMalformed},
		"not its key's alg":    {sign(jose.JSONWebKey{Key: rsaKey.Key, KeyID: "r", Algorithm: "PS256"}, nil), errSignature},
		"another's key":        {sign(newKey("a"), nil), errSignature},
		"changed claims":       {good[0] + "." + bob[1] + "." + good[2], errSignature},
		"just expired":         {sign(key, map[string]any{"exp": in(-time.Second)}), errExpired},
		"no expiry":            {sign(key, map[string]any{"exp": nil, "EXP": in(time.Hour)}), errNoExpiry},
		"an expiry in words":   {sign(key, map[string]any{"exp": "soon"}), errClaims},
		"too early":            {sign(key, map[string]any{"nbf": in(time.Hour)}), errEarly},
		"another issuer":       {sign(key, map[string]any{"iss": "them"}), errIssuer},
		"another audience":     {sign(key, map[string]any{"aud": "bank"}), errAudience},
		"no audience":          {sign(key, map[string]any{"aud": nil}), errAudience},
	} {
		if _, err := v.verify(t.Context(), c.token); !errors.Is(err, c.want) {
			t.Errorf("%s: got %v, want %v", name, err, c.want)
		}
	}

	v.Audiences = nil
	if _, err := v.verify(t.Context(), sign(key, nil)); !errors.Is(err, errAudience) {
		t.Errorf("with no audience set, a token that names one got %v", err)
	}
	if _, err := v.verify(t.Context(), sign(key, map[string]any{"aud": nil})); err != nil {
		t.Errorf("with no audience set, a token that names none got %v", err)
	}
}

func BenchmarkVerify(b *testing.B) {
	rsaKey := jose.JSONWebKey{Key: must(rsa.GenerateKey(rand.Reader, 2048)), KeyID: "r", Algorithm: "RS256"}
	for _, key := range []jose.JSONWebKey{rsaKey, newKey("e")} {
		s := Scope{Parts: []Part{{Claim, "sub"}}, Tokens: verifierOf(key)}
		r := &http.Request{Header: http.Header{"Authorization": {"Bearer " + sign(key, nil)}}}
		b.Run(key.Algorithm, func(b *testing.B) {
			for b.Loop() {
				if _, refusal := s.of(r); refusal != nil {
					b.Fatal(refusal)
				}
			}
		})
	}
}
