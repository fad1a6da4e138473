package setup

import (
	"log/slog"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"golang.org/x/text/encoding/unicode"
)

// withSecret returns the top of a file whose secret-file holds text.
func withSecret(t *testing.T, text string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "secrets")
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	return up + "secret-file: " + path + "\n"
}

func TestSecretsReadTheSameHoweverTheyWereSaved(t *testing.T) {
	wide, _ := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String("a #1\r\nb\r\n")
	for _, text := range []string{"a #1\nb", "\ufeffa #1\r\n\r\n b \r\n", "a #1\rb\r", "a #1\n\ufeffb\r\n", wide} {
		if got, err := parseSecrets([]byte(text)); err != nil || !slices.Equal(got, []string{"a #1", "b"}) {
			t.Errorf("%q gave %q, %v", text, got, err)
		}
	}
}

func TestMistakesInASender(t *testing.T) {
	top := withSecret(t, "hush")
	for text, want := range map[string]string{
		top:                                      "needs --sender",
		up + "sender: stripe":                    "needs --secret-file",
		up + "sender: stripe\nsecret-file: hush": "no such file",
		withSecret(t, " \n") + "sender: stripe":  "holds no secret",
		withSecret(t, "h\x00u\x00") + "sender: stripe":                 "save it as UTF-8",
		top + "sender: hush":                                           "p.yaml:3: sender: the sender must be stripe,",
		top + "sender: twilio":                                         "--public-url",
		top + "sender: {heder: A}":                                     "the nearest is header",
		top + "sender: {header: A}":                                    "want an id",
		top + "sender: {id: json:id}":                                  "name of the header",
		top + "sender: {header: A, id: json:id, signed: x}":            "must have {body}",
		top + "sender: {header: A, id: json:id, algorithm: md5}":       "sha256, sha1 or sha512",
		top + "sender: {header: A, id: json:id, timestamp-header: T}":  "{timestamp}",
		top + "sender: {header: A, id: json:id, signed: '{id}{body}'}": "in one header",
	} {
		p, err := sourceOf(t, text).load()
		if err == nil {
			_, _, err = try(p, slog.New(slog.DiscardHandler))
		}
		if err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "hush") {
			t.Errorf("%s\ngot %v, want %q", text, err, want)
		}
	}
}

func TestDescribedSenderAcceptsItsSignature(t *testing.T) {
	gen := assembled(t, withSecret(t, "hush")+`sender:
  header: X-Signature
  prefix: "v2 "
  algorithm: sha512
  encoding: base64
  signed: "{timestamp}|{body}|{id}"
  timestamp-header: X-Time
  tolerance: 10m
  id: header:X-Id
`)
	r := httptest.NewRequest(http.MethodPost, "/", nil)
	// printf '1000|text|7' | openssl dgst -sha512 -hmac hush -binary | base64 -w0
	r.Header = http.Header{"X-Time": {"1000"}, "X-Id": {"7"}, "X-Signature": {"v2 HVEtB8m8w8BNXJ46KDmyoF4LMyLBXCz8B1K7o9X/NDrfRLTIG+CIcHebGexY4kRjBicRe0HkX+Cqszdh7lwFsA=="}}
	for now, ok := range map[int64]bool{1600: true, 1601: false} {
		if err := gen.routes[0].verifier.Verify(r, []byte("text"), time.Unix(now, 0)); (err == nil) != ok {
			t.Errorf("at %d: %v", now, err)
		}
	}
}

func TestWhatASenderCovers(t *testing.T) {
	for text, want := range map[string]string{
		"sender: stripe":                                             "/",
		"sender: stripe\nwebhook: /a,/b=json:n":                      "/a /b=json:n",
		"sender: stripe\nwebhook: /a/b\nroutes: [{path: /a}]":        "/a/b",
		"sender: stripe\nroutes: [{path: /a, webhook: /a/b}]":        "/a/b /a",
		"sender: stripe\nroutes: [{path: /a, sender: ''}]":           "",
		"routes: [{path: /a/, sender: stripe}]":                      "/a",
		"routes: [{path: /a, sender: stripe, webhook: /a=json:n}]":   "/a=json:n",
		"webhook: /a/b=json:n\nroutes: [{path: /a, sender: stripe}]": "/a/b=json:n /a",
	} {
		routes := assembled(t, withSecret(t, "hush")+text).routes
		if got := strings.Join(routes[len(routes)-1].route.hooks(), " "); got != want {
			t.Errorf("%s\ngot %q, want %q", text, got, want)
		}
	}
}

func TestARouteDoesNotLoseTheSenderThatItInherits(t *testing.T) {
	ownSecret := strings.TrimSpace(strings.TrimPrefix(withSecret(t, "other"), up))
	for route, want := range map[string]string{
		"path: /b, " + ownSecret:         "/a /b",
		"path: /a/b, " + ownSecret:       "/a",
		"path: /a, webhook: /a/b=json:n": "/a/b=json:n /a",
		"path: /b, ttl: 1h":              "/a",
	} {
		routes := assembled(t, withSecret(t, "hush")+"sender: stripe\nwebhook: /a\nroutes: [{"+route+"}]").routes
		if got := strings.Join(routes[len(routes)-1].route.hooks(), " "); got != want {
			t.Errorf("%s: got %q, want %q", route, got, want)
		}
	}
}

func TestNoSpellingLeadsAroundASendersRoute(t *testing.T) {
	gen := assembled(t, withSecret(t, "hush")+`routes:
- {path: /hooks, sender: stripe}
- {path: /hooks/open}
- {path: /eu, host: eu.example.com, sender: stripe}
- {path: /, host: other.example.com, upstream: "http://127.0.0.1:2"}
`)
	for _, c := range [][3]string{
		{"any", "/Hooks", "/hooks"}, {"any", "/hooks;a", "/hooks"}, {"any", "/hooks/../x", "/hooks"}, {"any", "/hooks/open/..;/x", "/hooks"},
		{"any", "/hooks/open/", "/hooks/open"}, {"any", "/hooksx", "/"},
		{"any", "/eu", "eu.example.com/eu"}, {"other.example.com", "/eu", "other.example.com/"},
	} {
		if got := gen.router.find(c[0], c[1]).route.label(); got != c[2] {
			t.Errorf("%s %s took %s, want %s", c[0], c[1], got, c[2])
		}
	}
}
