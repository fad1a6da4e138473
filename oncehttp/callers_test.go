package oncehttp_test

import (
	"io"
	"net/http"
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
		"empty token": {[]string{"Authorization: ", "Cookie: s=ann"}, []string{"Authorization: ", "Cookie: s=bob"}},
	} {
		t.Run(name, func(t *testing.T) {
			s := startSite(t, echoBody)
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
