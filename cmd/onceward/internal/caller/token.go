package caller

import (
	"context"
	"encoding/json"
	"errors"
	"net/http"
	"strings"
	"time"

	"github.com/go-jose/go-jose/v4"
	josejson "github.com/go-jose/go-jose/v4/json"
	"github.com/go-jose/go-jose/v4/jwt"
)

// algorithms have public keys. With HMAC among them, a public key could pass for a secret.
var algorithms = []jose.SignatureAlgorithm{
	jose.RS256, jose.RS384, jose.RS512, jose.PS256, jose.PS384, jose.PS512, jose.ES256, jose.ES384, jose.ES512, jose.EdDSA,
}

const (
	longestToken = 64 << 10
	// clockSkew is how far the issuer's clock can be ahead. Expiry has no such allowance.
	clockSkew = time.Minute
)

// These are told to the client, so none quotes the token.
var (
	errNoToken   = errors.New("the request needs one Authorization header, with a Bearer token")
	errMalformed = errors.New("the token is not a JWT that is signed with RSA, ECDSA or Ed25519")
	errSignature = errors.New("the token is not signed by a known key")
	errClaims    = errors.New("the token's claims are malformed")
	errNoExpiry  = errors.New("the token has no exp claim")
	errExpired   = errors.New("the token has expired")
	errEarly     = errors.New("the token is not valid yet")
	errIssuer    = errors.New("the token is from another issuer")
	errAudience  = errors.New("the token is for another audience")
)

// A Verifier checks bearer tokens.
type Verifier struct {
	Keys   *KeySet
	Issuer string
	// Audiences has those of which a token must name one. If it is empty, a token must name none (RFC 7519, 4.1.3).
	Audiences []string
}

// claims are those of a verified token.
type claims map[string]json.RawMessage

// text returns a string's value or a number's exact text, and otherwise "".
func (c claims) text(name string) string {
	var text string
	if json.Unmarshal(c[name], &text) != nil {
		var number json.Number
		_ = json.Unmarshal(c[name], &number) // anything else leaves it empty
		return number.String()
	}
	if strings.ContainsRune(text, '\uFFFD') { // broken text decodes to this, which could merge two callers
		return ""
	}
	return text
}

func (v *Verifier) verifyRequest(r *http.Request) (claims, error) {
	values := r.Header["Authorization"]
	if len(values) != 1 { // the upstream might believe another than we do
		return nil, errNoToken
	}
	scheme, token, _ := strings.Cut(values[0], " ")
	if !strings.EqualFold(scheme, "Bearer") {
		return nil, errNoToken
	}
	return v.verify(r.Context(), strings.TrimSpace(token))
}

func (v *Verifier) verify(ctx context.Context, text string) (claims, error) {
	if len(text) > longestToken {
		return nil, errMalformed
	}
	token, err := jose.ParseSignedCompact(text, algorithms)
	if err != nil {
		return nil, errMalformed
	}
	payload, known := signedPayload(token, v.Keys.cached(ctx))
	if payload == nil && !known {
		keys, err := v.Keys.fresh(ctx)
		if err != nil {
			return nil, err
		}
		payload, _ = signedPayload(token, keys)
	}
	if payload == nil {
		return nil, errSignature
	}
	var all claims
	if json.Unmarshal(payload, &all) != nil {
		return nil, errClaims
	}
	return all, v.check(payload)
}

// signedPayload returns nil unless one of keys signed the token. known says that the token names one of them.
func signedPayload(token *jose.JSONWebSignature, keys []jose.JSONWebKey) (payload []byte, known bool) {
	header := token.Signatures[0].Header
	for _, key := range keys {
		if header.KeyID != "" && header.KeyID != key.KeyID {
			continue
		}
		known = header.KeyID != ""
		if key.Algorithm != "" && key.Algorithm != header.Algorithm {
			continue
		}
		if payload, err := token.Verify(key.Key); err == nil {
			return payload, known
		}
	}
	return nil, known
}

func (v *Verifier) check(payload []byte) error {
	var c struct {
		jwt.Claims
		// Many issuers write these as numbers, which jwt.Claims would refuse.
		Subject any `json:"sub"`
		ID      any `json:"jti"`
	}
	if josejson.Unmarshal(payload, &c) != nil { // unlike encoding/json, it minds letter case and refuses repeated names
		return errClaims
	}
	now := time.Now()
	switch err := c.ValidateWithLeeway(jwt.Expected{AnyAudience: v.Audiences, Time: now}, clockSkew); {
	case c.Issuer != v.Issuer:
		return errIssuer
	case errors.Is(err, jwt.ErrInvalidAudience), len(v.Audiences) == 0 && len(c.Audience) > 0:
		return errAudience
	case c.Expiry == nil:
		return errNoExpiry
	case !now.Before(c.Expiry.Time()):
		return errExpired
	case err != nil:
		return errEarly
	default:
		return nil
	}
}
