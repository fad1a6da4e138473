// Package caller tells the proxy who sent a request. A replay never reaches the
// upstream, so what the upstream would have verified is verified here.
package caller

import (
	"errors"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strings"

	"github.com/onceward/onceward/internal/admit"
	"github.com/onceward/onceward/internal/problem"
	"github.com/onceward/onceward/internal/wire"
	"github.com/onceward/onceward/oncehttp"
)

// A Kind is where a part of a scope comes from.
type Kind string

// The kinds, as they are written in --scope.
const (
	Header      Kind = "header"
	Cookie      Kind = "cookie"
	Claim       Kind = "jwt"
	Certificate Kind = "cert"
)

// A Part is one of the things that together name a caller.
type Part struct {
	Kind Kind
	Name string // empty for a Certificate
}

// ParsePart reads header:NAME, cookie:NAME, jwt:CLAIM or cert.
func ParsePart(text string) (Part, error) {
	kind, name, _ := strings.Cut(text, ":")
	switch p := (Part{Kind(kind), name}); {
	case text == string(Certificate), p.Kind == Claim && name != "":
		return p, nil
	case p.Kind != Header && p.Kind != Cookie:
		return Part{}, errors.New("want header:NAME, cookie:NAME, jwt:CLAIM or cert")
	case (&http.Cookie{Name: name}).Valid() != nil: // headers and cookies have one rule for their names
		return Part{}, fmt.Errorf("%q is not the name of a header or a cookie", name)
	case p.Kind == Header:
		return Part{Header, http.CanonicalHeaderKey(name)}, nil
	default:
		return p, nil
	}
}

func (p Part) String() string {
	if p.Kind == Certificate {
		return string(Certificate)
	}
	return string(p.Kind) + ":" + p.Name
}

// isProven reports whether the proxy verifies the part, and does not merely read it.
func (p Part) isProven() bool { return p.Kind == Claim || p.Kind == Certificate }

// Join returns the scope of the caller whose parts have these values. Its digest is in
// stored keys, so this form cannot change.
//
// A header or a cookie alone is its value. Any other scope is a zero byte, which no header
// can hold, and then each part and its value as strings of package wire, sorted by part.
func Join(values map[Part]string) string {
	parts := slices.SortedFunc(maps.Keys(values), func(a, b Part) int { return strings.Compare(a.String(), b.String()) })
	if len(parts) == 1 && !parts[0].isProven() {
		return values[parts[0]]
	}
	b := []byte{0}
	for _, p := range parts {
		b = wire.AppendString(wire.AppendString(b, p.String()), values[p])
	}
	return string(b)
}

// A Scope finds the callers of requests.
type Scope struct {
	Parts []Part
	// Tokens is needed if a part is a Claim.
	Tokens *Verifier
}

// Has reports whether s has a part of this kind.
func (s Scope) Has(kind Kind) bool {
	return slices.ContainsFunc(s.Parts, func(p Part) bool { return p.Kind == kind })
}

// Option returns s as the middleware's scope.
func (s Scope) Option() oncehttp.Option {
	return admit.ScopeOption(admit.Scope{Of: s.of, Perishable: s.isProven()}).(oncehttp.Option)
}

func (s Scope) isProven() bool { return slices.ContainsFunc(s.Parts, Part.isProven) }

// of refuses a request that has only some of the parts, since all who lack the same one would
// be one caller. With none of a scope's headers and cookies, it is bound to its credentials.
func (s Scope) of(r *http.Request) (string, *problem.Problem) {
	var token claims
	if s.Has(Claim) {
		var err error
		token, err = s.Tokens.verifyRequest(r)
		if err != nil {
			return "", s.refusal(err)
		}
	}
	values := make(map[Part]string, len(s.Parts))
	var missing []string
	for _, p := range s.Parts {
		if value := p.read(r, token); value != "" {
			values[p] = value
		} else {
			missing = append(missing, p.String())
		}
	}
	switch {
	case len(missing) == 0:
		return Join(values), nil
	case len(values) == 0 && !s.isProven():
		return "", nil
	default:
		return "", s.refusal(errors.New("the request has no value for " + strings.Join(missing, " or ")))
	}
}

func (s Scope) refusal(why error) *problem.Problem {
	if errors.Is(why, errNoKeys) {
		return &problem.CallerUnverified
	}
	p := problem.CallerUnknown(why.Error())
	if s.Has(Claim) {
		p.Challenge = "Bearer"
	}
	return &p
}

// read takes every value of a header or a cookie, since servers differ on which of several counts.
func (p Part) read(r *http.Request, token claims) string {
	switch p.Kind {
	case Claim:
		return token.text(p.Name)
	case Certificate:
		return identity(r.TLS)
	case Cookie:
		var values []string
		for _, cookie := range r.CookiesNamed(p.Name) {
			values = append(values, cookie.Value)
		}
		return strings.Join(values, "\n")
	default:
		return strings.Join(r.Header[p.Name], "\n")
	}
}
