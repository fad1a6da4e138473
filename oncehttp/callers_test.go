package oncehttp_test

import (
	"crypto/tls"
	"crypto/x509"
	"encoding/hex"
	"io"
	"net/http"
	"net/http/httptest"
	"testing"

	"github.com/onceward/onceward/oncehttp"
)

func TestOtherCredentialsGetNeitherTheResponseNorARun(t *testing.T) {
	for name, c := range map[string]struct{ first, second []string }{
		"token":       {[]string{"Authorization: ann"}, []string{"Authorization: bob"}},
		"API key":     {[]string{"X-Api-Key: ann"}, []string{"X-Api-Key: bob"}},
		"cookie":      {[]string{"Cookie: s=ann"}, []string{"Cookie: s=bob"}},
		"none":        {[]string{"Authorization: ann"}, nil},
		"moved":       {[]string{"Authorization: ann"}, []string{"X-Api-Key: ann"}},
		"one of two":  {[]string{"Authorization: app", "X-Api-Key: ann"}, []string{"Authorization: app", "X-Api-Key: bob"}},
		"other name":  {[]string{"X-Auth-Token: ann"}, []string{"X-Auth-Token: bob"}},
		"tenant":      {[]string{"Authorization: app", "Stripe-Account: ann"}, []string{"Authorization: app", "Stripe-Account: bob"}},
		"new tenant":  {[]string{"Authorization: app"}, []string{"Authorization: app", "Stripe-Account: bob"}},
		"named":       {[]string{"X-Branch: ann"}, []string{"X-Branch: bob"}},
		"empty token": {[]string{"Authorization: ", "Cookie: s=ann"}, []string{"Authorization: ", "Cookie: s=bob"}},
	} {
		t.Run(name, func(t *testing.T) {
			s := startSite(t, echoBody, oncehttp.CredentialHeaders("x-branch"))
			s.post(c.first...).wantFresh(200, "order")
			s.post(c.second...).wantProblem(422, "caller-changed", false)
			s.send("POST /other", "order", append(c.second, keyK)...).wantProblem(422, "key-reused", false)
			s.post(c.first...).wantReplay(200, "order")
			s.wantRuns(1)
		})
	}
}

func TestCookiesDoNotCountBesideAToken(t *testing.T) {
	s := startSite(t, echoBody)
	s.post("Authorization: ann", "Cookie: seen=1")
	s.post("Authorization: ann", "Cookie: seen=2").wantReplay(200, "order")
}

func TestScopeGivesEachCallerItsOwnKeys(t *testing.T) {
	user := func(r *http.Request) string { return r.Header.Get("User") }
	overBothProtocols(t, func(_ *testing.T, s *site) {
		s.start(func(w http.ResponseWriter, r *http.Request) { _, _ = io.WriteString(w, user(r)) }, oncehttp.Scope(user))
		s.post("User: ann", "Authorization: old").wantFresh(200, "ann")
		s.post("User: bob", "Authorization: old").wantFresh(200, "bob")
		s.post("User: ann", "Authorization: refreshed").wantReplay(200, "ann")

		// A request with no scope is bound to its credentials.
		s.post("Authorization: old").wantFresh(200, "")
		s.post("Authorization: refreshed").wantProblem(422, "caller-changed", false)
		s.wantRuns(3)
	})
}

func TestKeyRefusedWith401CanRunWithANewToken(t *testing.T) {
	s := startSite(t, func(w http.ResponseWriter, r *http.Request) {
		if r.Header.Get("Authorization") == "expired" {
			w.WriteHeader(http.StatusUnauthorized)
		}
	})
	s.post("Authorization: expired").wantFresh(401, "")
	s.post("Authorization: refreshed").wantFresh(200, "")
}

func TestKeyIsBoundToTheClientsCertificate(t *testing.T) {
	s := &site{t: t, Outer: func(w http.ResponseWriter, r *http.Request, next http.Handler) {
		r.TLS = &tls.ConnectionState{PeerCertificates: []*x509.Certificate{{Raw: []byte(r.Header.Get("Certificate"))}}}
		next.ServeHTTP(w, r)
	}}
	s.start(echoBody)
	s.post("Certificate: ann").wantFresh(200, "order")
	s.post("Certificate: bob").wantProblem(422, "caller-changed", false)
	s.post("Certificate: ann").wantReplay(200, "order")
}

func TestDefaultPortIsTheSameHost(t *testing.T) {
	s := startSite(t, echoBody)
	s.post("Host: api.test").wantFresh(200, "order")
	s.post("Host: API.test:443").wantReplay(200, "order")
	s.post("Host: api.test:80").wantReplay(200, "order")
	s.post("Host: api.test:8443").wantProblem(422, "key-reused", false)
	s.post("Host: other.test").wantProblem(422, "key-reused", false)
}

func TestIgnoreHostReplaysAtAnotherAddress(t *testing.T) {
	s := startSite(t, echoBody, oncehttp.IgnoreHost())
	s.post("Host: 10.0.0.1:8080").wantFresh(200, "order")
	s.post("Host: 10.0.0.2:8080").wantReplay(200, "order")
	s.send("POST /", "another", keyK, "Host: 10.0.0.2:8080").wantProblem(422, "key-reused", false)
}

func TestKeysOutliveAChangeOfFormatOrOfTheHostRule(t *testing.T) {
	rules := map[string]oncehttp.Option{
		"format 1": oncehttp.FingerprintFormat(1), "format 2": oncehttp.FingerprintFormat(2), "any host": oncehttp.IgnoreHost(),
	}
	scope := oncehttp.Scope(func(r *http.Request) string { return r.Header.Get("User") })
	for before, first := range rules {
		for after, second := range rules {
			t.Run(before+" to "+after, func(t *testing.T) {
				old := startSite(t, echoBody, first, scope)
				s := (&site{t: t, Store: old.Store}).start(echoBody, second, scope)
				for _, user := range []string{"User: ", "User: ann"} {
					old.post("Host: api.test:443", "Authorization: ann", "X-Auth-Token: t", user).wantFresh(200, "order")
					s.post("Host: api.test", "Authorization: ann", "X-Auth-Token: t", user).wantReplay(200, "order")
					s.send("POST /", "another", keyK, "Host: api.test", user).wantProblem(422, "key-reused", false)
				}
				s.post("Host: api.test", "Authorization: bob", "X-Auth-Token: t").wantProblem(422, "caller-changed", false)
				s.wantRuns(0)
			})
		}
	}
}

// Stored keys are bound by these bytes, so no release may change them.
func TestFingerprintOfFormat2StaysTheSame(t *testing.T) {
	s := startSite(t, echoBody)
	s.post("Host: api.test:443", "Authorization: app", "Stripe-Account: ann", "X-Auth-Token: t")
	e, err := s.guard.Get(t.Context(), "http", "k")
	s.must(err)
	if got := hex.EncodeToString(e.Fingerprint); got != "ff939dbd1f90c820f4cf5777250b8305b1395b19f552d410115afbbd18fee21ff31fa0f0d81277b2330e193144044f9302" {
		t.Errorf("it has changed to %s", got)
	}
}

func TestNamedHeadersBindAKeyUnderAScopeToo(t *testing.T) {
	s := startSite(t, echoBody, oncehttp.CredentialHeaders("Tenant"), oncehttp.Scope(func(*http.Request) string { return "user 1" }))
	s.post("Tenant: a", "Authorization: old").wantFresh(200, "order")
	s.post("Tenant: b", "Authorization: old").wantProblem(422, "caller-changed", false)
	s.post("Tenant: a", "Authorization: refreshed").wantReplay(200, "order")
}

func TestInnerMarkDoesNotReleaseAnOuterLayerThatAnswersForItself(t *testing.T) {
	var s *site
	s = startSite(t, func(w http.ResponseWriter, r *http.Request) {
		once, _ := oncehttp.Middleware(s.guard, oncehttp.Name("inner"))
		once(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			oncehttp.MarkNotDone(r.Context())
			w.WriteHeader(http.StatusServiceUnavailable)
		})).ServeHTTP(httptest.NewRecorder(), r)
		w.WriteHeader(http.StatusCreated)
	})
	s.post().wantFresh(201, "")
	s.post().wantReplay(201, "")
}
