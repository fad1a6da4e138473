package proxy

import (
	"net/http"
	"strings"
	"testing"
)

func TestOnlyListedOriginsReadTheProxysAnswersAndNoneTheUpstreams(t *testing.T) {
	r := start(t, Config{CORSOrigins: []string{"HTTPS://Shop.test:443/"}}, func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Onceward-Problem", "not ours")
	})
	for _, tc := range []struct{ key, origin, want string }{
		{`"`, "https://shop.test", "https://shop.test"}, {`"`, "https://other.test", ""}, {"k", "https://shop.test", ""},
	} {
		if got := r.post(tc.key, "Origin", tc.origin).header.Get("Access-Control-Allow-Origin"); got != tc.want {
			t.Errorf("%+v: allowed %q", tc, got)
		}
	}
}

func TestAnyOriginGetsNoCredentials(t *testing.T) {
	h := start(t, Config{CORSOrigins: []string{"*"}}, hangUp).post("k", "Origin", "https://other.test").header
	if h.Get("Access-Control-Allow-Origin") != "*" || h["Access-Control-Allow-Credentials"] != nil {
		t.Errorf("got %v", h)
	}
}

func TestAMistypedOriginIsRefused(t *testing.T) {
	for _, origin := range []string{"shop.test", "https://shop.test/app", "https://*.shop.test", "null", ""} {
		if _, err := newCORSPolicy([]string{origin}, ""); err == nil || !strings.Contains(err.Error(), "not an origin") {
			t.Errorf("%q gave %v", origin, err)
		}
	}
}
