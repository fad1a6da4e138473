package setup

import (
	"cmp"
	"fmt"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
)

func TestARouteDoesNotInheritAnotherServicesReconcileURL(t *testing.T) {
	const whole, other = "reconcile-url: 'http://127.0.0.1:1/ask'", "routes:\n- path: /a\n  upstream: http://127.0.0.1:2\n"
	for text, refused := range map[string]bool{
		up + whole + "\n" + other:                         true,
		up + whole + "\n" + other + "  " + whole:          false,
		up + whole + "\n" + other + "  reconcile-url: ''": false,
		up + whole + "\nroutes: [{path: /a}]":             false,
		up + "reconcile-url: /ask\n" + other:              false,
		whole + "\n" + other:                              false,
	} {
		_, _, err := try(loaded(t, text), slog.New(slog.DiscardHandler))
		if (err != nil) != refused || (refused && !strings.Contains(err.Error(), "p.yaml:5: this route has its own upstream")) {
			t.Errorf("got %v for\n%s", err, text)
		}
	}
}

func TestAVerdictReplaysNoMoreThanAnAnswerWould(t *testing.T) {
	const hook = "webhook: /=header:Idempotency-Key\n"
	for name, c := range map[string]struct {
		settings, tenant string
		status           int
		want             string
	}{
		"a request":             {"", "t", 402, "402 text "},
		"with cookies kept":     {"keep-cookies: true", "t", 201, "201 text a=b"},
		"a webhook":             {hook, "t", 200, "200  "},
		"with its body kept":    {hook + "webhook-replay-body: true", "t", 200, "200 text "},
		"a webhook that failed": {hook, "t", 500, "outcome-unknown"},
		"a header not in UTF-8": {"record-header: X-Tenant", "caf\xe9", 201, "outcome-unknown"},
	} {
		t.Run(name, func(t *testing.T) {
			upstream := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
				if r.URL.Path != "/ask" {
					panic(http.ErrAbortHandler)
				}
				_, _ = fmt.Fprintf(w, `{"outcome":"happened","status":%d,"headers":{"set-cookie":"a=b"},"body":"text"}`, c.status)
			}))
			defer upstream.Close()
			gen := assembled(t, "upstream: "+upstream.URL+"\nreconcile-url: /ask\n"+c.settings)
			var got string
			for range 2 {
				w, r := httptest.NewRecorder(), httptest.NewRequestWithContext(t.Context(), http.MethodPost, "/", strings.NewReader("tea"))
				r.Header = http.Header{"Idempotency-Key": {"k"}, "X-Tenant": {c.tenant}}
				gen.routes[0].handler.ServeThrough(w, r, nil)
				got = cmp.Or(w.Header().Get("Onceward-Problem"), fmt.Sprintf("%d %s %s", w.Code, w.Body, w.Header().Get("Set-Cookie")))
			}
			if got != c.want {
				t.Errorf("the retry got %q, want %q", got, c.want)
			}
		})
	}
}
