package test

import (
	"encoding/json"
	"net/http"
	"net/http/httptest"
	"strconv"
	"strings"
	"testing"

	"github.com/onceward/onceward/test/harness"
)

func TestFlagsDecideWhatRuns(t *testing.T) {
	type request struct {
		method, path, body string
		header             []string
		want               string // "ran", "replayed" or a problem
	}
	post := func(want string, header ...string) request {
		return request{http.MethodPost, "/orders", `{"id":7}`, header, want}
	}
	const key = "Idempotency-Key"
	put := func(want string) request { return request{http.MethodPut, "/", "", []string{key, "k"}, want} }

	for flags, requests := range map[string][]request{
		"--require-key":                {post("key-missing")},
		"--require-key --skip /orders": {post("ran"), post("ran", key, "k"), post("ran", key, "k")},
		"--header request-id":          {post("ran", "Request-Id", "k"), post("replayed", "Request-Id", "k")},
		"--methods put":                {put("ran"), put("replayed"), post("ran", key, "k")},
		"--max-body 4B":                {post("body-too-large", key, "k")},
		"--max-response 4B":            {post("ran", key, "k"), post("response-not-kept", key, "k")},
		"--webhook /orders=json:id":    {post("ran"), post("replayed")},
		"--webhook /orders=header:Id":  {post("ran", "Id", "1"), post("ran", "Id", "2"), post("replayed", "Id", "1")},
		"--webhook /orders=scope+header:A+B+json:id --scope-header user": {
			post("ran", "User", "ann", "A+B", "1"), post("ran", "User", "bob", "A+B", "1"), post("ran", "User", "ann", "A+B", "2"),
			post("replayed", "User", "ann", "A+B", "1"),
		},
		"--webhook /=json:id":                       {post("ran"), {http.MethodPost, "/chat", `{"id":7}`, nil, "ran"}},
		"--webhook /=json:id --webhook-ignore-path": {post("ran"), {http.MethodPost, "/chat", `{"id":7}`, nil, "replayed"}},
		"--credential-header branch":                {post("ran", key, "k", "Branch", "a"), post("caller-changed", key, "k", "Branch", "b")},
		"--fingerprint-format 1":                    {post("ran", key, "k", "X-Auth-Token", "a"), post("replayed", key, "k", "X-Auth-Token", "b")},
		"--scope-header user": {
			post("ran", key, "k", "User", "ann", "Authorization", "old"), post("ran", key, "k", "User", "bob"),
			post("replayed", key, "k", "User", "ann", "Authorization", "new"),
		},
		"--scope-cookie s": {
			post("ran", key, "k", "Cookie", "s=ann"), post("ran", key, "k", "Cookie", "s=bob"),
			post("replayed", key, "k", "Cookie", "other=1; s=ann"),
		},
		"": {post("ran", key, "k", "Authorization", "ann"), post("caller-changed", key, "k", "Authorization", "bob")},
	} {
		t.Run(flags, func(t *testing.T) {
			proxy := harness.StartProxy(t, harness.StartUpstream(t, nil).URL, "memory:", strings.Fields(flags)...)
			for i, r := range requests {
				a := proxy.Send(r.method, r.path, r.body, r.header...)
				got := a.Problem
				if a.Status == http.StatusCreated {
					got = map[bool]string{false: "ran", true: "replayed"}[a.Replayed]
				}
				if got != r.want {
					t.Errorf("request %d got %+v, want %s", i, a, r.want)
				}
			}
		})
	}
}

func TestReleaseFlagPicksTheAnswersThatAreNotStored(t *testing.T) {
	upstream := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		code, later := strings.CutSuffix(r.Header.Get("Idempotency-Key"), " later")
		if later {
			w.Header().Set("Retry-After", "1")
		}
		status, _ := strconv.Atoi(code)
		w.WriteHeader(status)
	}))
	t.Cleanup(upstream.Close)
	for flags, stored := range map[string]map[string]bool{
		"":               {"401": false, "429": false, "500": true, "503": true, "503 later": false},
		"--release 500":  {"429": true, "500": false},
		"--release none": {"429": true},
	} {
		proxy := harness.StartProxy(t, upstream.URL, "memory:", strings.Fields(flags)...)
		for key, want := range stored {
			proxy.Order(key)
			if a := proxy.Order(key); a.Err != nil || a.Replayed != want {
				t.Errorf("%q: the retry of %s got %+v", flags, key, a)
			}
		}
	}
}

func TestLogHasALineForEachGuardedRequestAndNoSecrets(t *testing.T) {
	upstream := harness.StartUpstream(t, func(r *http.Request) {
		if r.Header.Get("Idempotency-Key") == "lost" {
			panic(http.ErrAbortHandler)
		}
	})
	proxy := harness.StartProxy(t, upstream.URL, "memory:", "--log-format", "json", "--log-level", "debug")
	proxy.Send(http.MethodGet, "/orders", "")
	for _, key := range []string{"k", "k", "lost"} {
		proxy.Send(http.MethodPost, "/orders?token=secret", "secret",
			"Idempotency-Key", key, "Authorization", "Bearer secret", "Cookie", "s=secret")
	}
	harness.Eventually(t, "three lines", func() bool { return strings.Count(proxy.Log(), `"msg":"request"`) >= 3 })
	proxy.Kill()

	var got []string
	for line := range strings.Lines(proxy.Log()) {
		var entry struct{ Msg, Key, Outcome string }
		if err := json.Unmarshal([]byte(line), &entry); err != nil || strings.Contains(line, "secret") {
			t.Errorf("the log has the line %s", line)
		}
		if entry.Msg == "request" {
			got = append(got, entry.Key+" "+entry.Outcome)
		}
	}
	if want := "k ran, k replayed, lost in-doubt"; strings.Join(got, ", ") != want {
		t.Errorf("logged %q, want %s", got, want)
	}
}
