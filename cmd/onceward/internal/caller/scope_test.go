package caller

import (
	"crypto/ed25519"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"net/http"
	"net/url"
	"strings"
	"testing"
)

func TestAScopeNeedsAllItsParts(t *testing.T) {
	key := newKey("a")
	tokens := verifierOf(key)
	bearer := func(sub any) string { return "Authorization: bearer " + sign(key, map[string]any{"sub": sub}) }
	const refused = "refused"
	for _, c := range []struct {
		parts   string
		headers []string
		want    string
	}{
		{"header:user", []string{"User: ann", "User: bob"}, "ann\nbob"},
		{"cookie:s", []string{"Cookie: a=1; s=ann"}, "ann"},
		{"header:b header:a", []string{"A: 1", "B: 23"}, "\x00\x08header:A\x011\x08header:B\x0223"},
		{"header:a header:b", []string{"A: 12", "B: 3"}, "\x00\x08header:A\x0212\x08header:B\x013"},
		{"header:a cookie:b", nil, ""},
		{"header:a cookie:b", []string{"A: 1"}, refused},
		{"header:a header:b", []string{"A: 1", "B: "}, refused},
		{"jwt:sub", []string{bearer("ann")}, "\x00\x07jwt:sub\x03ann"},
		{"jwt:sub", []string{bearer(int64(9007199254740993))}, "\x00\x07jwt:sub\x109007199254740993"},
		{"jwt:sub", nil, refused},
		{"jwt:sub", []string{bearer(nil)}, refused},
		{"jwt:sub", []string{bearer("")}, refused},
		{"jwt:sub", []string{bearer("ann\xff")}, refused},
		{"jwt:sub", []string{bearer("ann"), bearer("bob")}, refused},
		{"jwt:sub header:a", []string{bearer("ann")}, refused},
		{"cert", nil, refused},
	} {
		s, r := Scope{Tokens: tokens}, &http.Request{Header: http.Header{}}
		for text := range strings.FieldsSeq(c.parts) {
			s.Parts = append(s.Parts, must(ParsePart(text)))
		}
		for _, header := range c.headers {
			name, value, _ := strings.Cut(header, ": ")
			r.Header.Add(name, value)
		}
		got, refusal := s.of(r)
		if refusal != nil && refusal.Status == http.StatusUnauthorized {
			got = refused
		}
		if got != c.want {
			t.Errorf("%s of %.40q is %q (%v), want %q", c.parts, c.headers, got, refusal, c.want)
		}
	}
}

func TestACertificateNamesItsHolder(t *testing.T) {
	key := ed25519.NewKeyFromSeed(make([]byte, 32))
	acme, ann := pkix.Name{Organization: []string{"Acme"}}, pkix.Name{CommonName: "ann", Organization: []string{"Acme"}}
	for want, template := range map[string]*x509.Certificate{
		"CN=ann,O=Acme":                  {Subject: ann, DNSNames: []string{"new.test"}},
		"spiffe://acme.test/till":        {Subject: ann, URIs: []*url.URL{must(url.Parse("spiffe://acme.test/till"))}},
		"O=Acme\nDNS:a.test\nDNS:b.test": {Subject: acme, DNSNames: []string{"b.test", "a.test"}},
		"email:ann@acme.test":            {EmailAddresses: []string{"ann@acme.test"}},
		"":                               {Subject: acme},
	} {
		chain := []*x509.Certificate{must(x509.ParseCertificate(must(x509.CreateCertificate(rand.Reader, template, template, key.Public(), key))))}
		if got := identity(&tls.ConnectionState{VerifiedChains: [][]*x509.Certificate{chain}}); got != want {
			t.Errorf("got %q, want %q", got, want)
		}
		if got := identity(&tls.ConnectionState{PeerCertificates: chain}); got != "" {
			t.Errorf("a certificate that nobody verified names %q", got)
		}
	}
}

func TestAnOperatorNamesACaller(t *testing.T) {
	for texts, want := range map[string]string{
		"c2VjcmV0==":               "c2VjcmV0==",
		"cert":                     "cert",
		"header:user=ann":          "ann",
		"cert=CN=ann":              Join(map[Part]string{{Certificate, ""}: "CN=ann"}),
		"jwt:sub=ann header:org=1": Join(map[Part]string{{Header, "Org"}: "1", {Claim, "sub"}: "ann"}),
		"jwt:sub=":                 "",
		"jwt:sub=ann bob":          "",
		"jwt:sub=ann jwt:sub=bob":  "",
	} {
		if got, err := Named(strings.Fields(texts)); got != want || (err != nil) != (want == "") {
			t.Errorf("%s gave %q, %v", texts, got, err)
		}
	}
}

func FuzzParsePart(f *testing.F) {
	for _, seed := range []string{"cert", "cert:", "header:a", "header:", "cookie:a b", "jwt:https://a.test/b", "jwt:a:"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		part, err := ParsePart(text)
		if again, _ := ParsePart(part.String()); err == nil && again != part {
			t.Errorf("%q is %+v, and came back as %+v", text, part, again)
		}
	})
}
