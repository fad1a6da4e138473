package reconcile

import (
	"cmp"
	"io"
	"net/http"
	"net/http/httptest"
	"net/url"
	"reflect"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/onceward/onceward"
	"github.com/onceward/onceward/oncehttp"
)

func TestOnlyAClearAnswerCounts(t *testing.T) {
	created, _ := oncehttp.Happened(http.StatusCreated, http.Header{"Location": {"/orders/7"}}, []byte("text"))
	const happened, didNot = `{"outcome":"happened","status":201,`, `{"outcome":"did-not-happen"}`
	for name, c := range map[string]struct {
		status int
		answer string
		age    time.Duration
		want   onceward.Verdict
		err    string
	}{
		"happened":           {answer: happened + `"headers":{"Location":["/orders/7"]},"body":"text"}`, want: created},
		"in base64":          {answer: happened + `"headers":{"location":"/orders/7"},"body_base64":"dGV4dA=="}`, want: created},
		"did not happen":     {answer: didNot, age: time.Hour, want: onceward.DidNotHappen()},
		"too young for that": {answer: didNot, age: time.Second},
		"404":                {status: http.StatusNotFound, answer: didNot, age: time.Hour},
		"201":                {status: http.StatusCreated, answer: didNot, age: time.Hour, err: "answered 201"},
		"a redirect":         {status: http.StatusTemporaryRedirect, err: "answered 307"},
		"empty":              {err: "cannot be used"},
		"a page":             {answer: "<html>", err: "cannot be used"},
		"no outcome":         {answer: `{}`, err: "its outcome"},
		"no status":          {answer: `{"outcome":"happened"}`, err: "the status is 0"},
		"misspelt":           {answer: happened + `"bdoy":"text"}`, err: "bdoy"},
		"a body as JSON":     {answer: happened + `"body":{"id":7}}`, err: "body"},
		"two bodies":         {answer: happened + `"body":"","body_base64":""}`, err: "both"},
		"two answers":        {answer: didNot + didNot, age: time.Hour, err: "more follows"},
		"a split header":     {answer: happened + `"headers":{"A":"b\r\nC: d"}}`, err: "bad name or value"},
		"too large":          {answer: strings.Repeat(" ", largestAnswer) + didNot, age: time.Hour, err: "12 MiB"},
	} {
		t.Run(name, func(t *testing.T) {
			server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
				asked, _ := io.ReadAll(r.Body)
				if !strings.HasPrefix(string(asked), `{"key":"k","name":"http","method":"POST","path":"/orders","age_seconds":`) ||
					!strings.HasSuffix(string(asked), `"headers":{}}`) || r.Header.Get("Authorization") != "Bearer secret" {
					t.Errorf("the question is %s, with %v", asked, r.Header)
				}
				w.Header().Set("Location", "/elsewhere")
				w.WriteHeader(cmp.Or(c.status, http.StatusOK))
				_, _ = io.WriteString(w, c.answer)
			}))
			defer server.Close()
			u, _ := url.Parse(server.URL)
			e := Endpoint{URL: u, Token: "secret", After: time.Minute, Transport: server.Client().Transport}
			got, err := e.Ask(t.Context(), onceward.Entry{Name: "http", Key: "k", Note: "POST /orders", Age: c.age}, Terms{})
			if !reflect.DeepEqual(got, c.want) || (err == nil) != (c.err == "") || (err != nil && !strings.Contains(err.Error(), c.err)) {
				t.Fatalf("got %v and %v, want %v and %q", got, err, c.want, c.err)
			}
		})
	}
}

// A slowUpstream takes no real time in a bubble, as a socket would.
type slowUpstream time.Duration

func (s slowUpstream) RoundTrip(r *http.Request) (*http.Response, error) {
	time.Sleep(time.Duration(s))
	return &http.Response{StatusCode: http.StatusNotFound, Body: http.NoBody}, r.Context().Err()
}

func TestTheWaitForATurnTakesNoTimeFromTheAnswer(t *testing.T) {
	shared := turns
	defer func() { turns = shared }()
	synctest.Test(t, func(t *testing.T) {
		turns = make(chan struct{}, 1)
		e := Endpoint{URL: &url.URL{}, Transport: slowUpstream(timeout * 3 / 4)}
		errs := make(chan error)
		for range 3 {
			go func() {
				_, err := e.Ask(t.Context(), onceward.Entry{Key: "k", Note: "POST /"}, Terms{})
				errs <- err
			}()
		}
		if first, refused, second := <-errs, <-errs, <-errs; first != nil || second != nil || refused == nil {
			t.Errorf("got %v, %v and %v", first, refused, second)
		}
	})
}

func FuzzAnswer(f *testing.F) {
	f.Add(`{"outcome":"happened","status":201,"headers":{"A":["b"],"C":"d"},"body":"text"}`)
	f.Add(`{"outcome":"did-not-happen"}`)
	f.Fuzz(func(t *testing.T, text string) {
		v, err := parseAnswer([]byte(text), false, Terms{})
		if reflect.DeepEqual(v, onceward.DidNotHappen()) || (err != nil && !reflect.DeepEqual(v, onceward.Verdict{})) {
			t.Fatalf("got %v and %v", v, err)
		}
	})
}
