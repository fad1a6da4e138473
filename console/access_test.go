package console

import (
	"net/http"
	"strings"
	"testing"

	"github.com/onceward/onceward/journal"
)

const writerSecret, readerSecret = "writer-0123456789", "reader-0123456789"

var twoTokens = Tokens(Token{Name: "on-call", Secret: writerSecret}, Token{Name: "metrics", Secret: readerSecret, ReadOnly: true})

func TestNewRefusesUnsafeOptions(t *testing.T) {
	g := newRig(t).guard
	for want, opts := range map[string][]Option{
		"say who may":       nil,
		"exactly one":       {AllowAnyone(), twoTokens},
		"needs a function":  {Authorize(nil)},
		"needs a token":     {Tokens()},
		"has no name":       {Tokens(Token{Secret: writerSecret})},
		"16 or more":        {Tokens(Token{Name: "unset"})},
		"no space":          {Tokens(Token{Name: "a", Secret: writerSecret + "\n"})},
		"secret of another": {Tokens(Token{Name: "a", Secret: writerSecret, ReadOnly: true}, Token{Name: "b", Secret: writerSecret})},
		"must be open":      {AllowAnyone(), Journal("mail", (*journal.Journal[string])(nil))},
	} {
		_, err := New(g, opts...)
		if err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), writerSecret) {
			t.Errorf("got %v, want an error with %q", err, want)
		}
	}
}

func TestEveryRouteNeedsAUserAndEveryChangeAWriter(t *testing.T) {
	r := newRig(t, twoTokens)
	for _, rt := range routes {
		code := func(authorization string) string {
			return codeOf(send(r, rt.method, apiRoot+rt.path, "{}", "Authorization", authorization))
		}
		for _, wrong := range []string{"", "Bearer", "Bearer " + writerSecret[1:], "Basic " + writerSecret, writerSecret} {
			if got := code(wrong); got != "token_required" {
				t.Errorf("%s with %q: %q", rt.path, wrong, got)
			}
		}
		if got := code("Bearer " + readerSecret); (got == "read_only") != (rt.method != "GET") || got == "token_required" {
			t.Errorf("%s for a reader: %q", rt.path, got)
		}
		if got := code("bearer " + writerSecret); got == "read_only" || got == "token_required" {
			t.Errorf("%s for a writer: %q", rt.path, got)
		}
	}
}

func TestAUserWithNoNameChangesNothing(t *testing.T) {
	r := newRig(t, Authorize(func(*http.Request) (User, bool) { return User{}, true }))
	w := send(r, "POST", apiRoot+"/keys/resolve", didNotHappen(r.doubt("a")))
	if codeOf(w) != "read_only" || r.inDoubt() != 1 || !r.readStatus().User.ReadOnly {
		t.Errorf("got %s", w.Body)
	}
}

func TestOtherSitesChangeNothing(t *testing.T) {
	r := newRig(t, AllowAnyone("Ops.example:8443"))
	body := didNotHappen(r.doubt("a"))
	for _, c := range [][3]string{
		{"Sec-Fetch-Site", "cross-site", "cross_site"},
		{"Sec-Fetch-Site", "same-site", "cross_site"},
		{"Origin", "http://localhost:3000", "cross_site"},
		{"Content-Type", "text/plain", "not_json"},
		{"Host", "rebound.example", "unknown_host"},
		{"Host", "localhost.example", "unknown_host"},
	} {
		if got := codeOf(send(r, "POST", apiRoot+"/keys/resolve", body, c[0], c[1])); got != c[2] || r.inDoubt() != 1 {
			t.Fatalf("%q: got %q", c, got)
		}
	}
	for _, host := range []string{"ops.example", "127.0.0.1:80", "[::1]:80", "LOCALHOST:1"} {
		if w := send(r, "GET", apiRoot+"/keys", "", "Host", host); w.Code != http.StatusOK {
			t.Errorf("%s: got %s", host, w.Body)
		}
	}
	if w := send(r, "POST", apiRoot+"/keys/resolve", body, "Sec-Fetch-Site", "same-origin"); r.inDoubt() != 0 {
		t.Errorf("the console's own page got %s", w.Body)
	}
}
