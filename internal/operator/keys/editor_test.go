package keys_test

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/onceward/onceward"
	"github.com/onceward/onceward/internal/audit"
	"github.com/onceward/onceward/internal/operator/keys"
	"github.com/onceward/onceward/oncehttp"
	"github.com/onceward/onceward/store/memstore"
)

func editorOf(g *onceward.Guard) keys.Editor {
	return keys.Editor{Guard: g, Trail: audit.Of(g), By: audit.Entry{Actor: "ann", Via: audit.API}}
}

func get(t *testing.T, g *onceward.Guard, name, key string) keys.Record {
	t.Helper()
	r, err := keys.Get(t.Context(), g, name, key)
	must(t, err)
	return r
}

func TestEachChangeIsPinnedAndLeavesItsTrace(t *testing.T) {
	g := newGuard()
	doubtRequest(g, "k", "alice")
	ed, key := editorOf(g), oncehttp.JoinKey("k", "alice")
	responded, err := keys.Responded(202, nil, nil)
	must(t, err)
	for _, c := range []keys.Change{responded, keys.Correction(responded), keys.Redact{}, keys.Forget{}} {
		version, dry := get(t, g, "http", key).Version, ed
		dry.DryRun = true
		must(t, dry.ApplyAt(t.Context(), c, "http", key, version))
		must(t, ed.ApplyAt(t.Context(), c, "http", key, version))
		if err := ed.ApplyAt(t.Context(), c, "http", key, version); audit.OutcomeOf(err) != audit.Changed {
			t.Errorf("a repeat of %T gave %v", c, err)
		}
	}
	gone := get(t, g, "http", key)
	history, err := ed.Trail.History(t.Context(), gone.Subject())
	must(t, err)
	var got []string
	for _, e := range history {
		got = append(got, fmt.Sprint(e.Action, " ", e.ByHand, " ", e.Status, " ", e.Outcome, " ", e.Subject.Path))
	}
	const want = "forget false 0 done /orders, redact false 0 done /orders, correct true 202 done /orders, resolve true 202 done /orders"
	if strings.Join(got, ", ") != want || gone.ClientKey != "k" || gone.Retry().Kind != keys.RetryRuns {
		t.Errorf("%+v has the history %q", gone, got)
	}
}

func TestARedactedCallStaysUsedForTheRestOfItsLife(t *testing.T) {
	for name, failure := range map[string]error{"result": nil, "failure": onceward.PermanentCode("declined", errors.New("secret"))} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				g, err := onceward.New(memstore.New(), onceward.TTL(time.Hour), onceward.Logger(nil))
				must(t, err)
				runs := 0
				charge := func() (string, error) {
					return onceward.Do(t.Context(), g, "charge", "k", func(context.Context) (string, error) { runs++; return "secret", failure })
				}
				_, _ = charge()
				time.Sleep(40 * time.Minute)
				must(t, editorOf(g).Apply(t.Context(), keys.Redact{}, get(t, g, "charge", "k")))

				got, err := charge()
				permanent, failed := errors.AsType[*onceward.PermanentError](err)
				if text := fmt.Sprint(got, err); runs != 1 || strings.Contains(text, "secret") || !strings.Contains(text, "redacted") {
					t.Errorf("the retry got %s after %d runs", text, runs)
				}
				if failed != (failure != nil) || failed == errors.Is(err, onceward.ErrResultNotKept) || (failed && permanent.Code != "declined") {
					t.Errorf("the retry got %#v", err)
				}
				if r := get(t, g, "charge", "k"); r.Retry().Kind != keys.RetryRedacted || r.ExpiresIn != 20*time.Minute || r.Age != 40*time.Minute {
					t.Errorf("the record is %+v", r)
				}
			})
		})
	}
}

func TestRedactRefusesDoubtAndWhatItCannotOpen(t *testing.T) {
	store := memstore.New()
	service, err := onceward.New(store, onceward.Encrypt([]byte(strings.Repeat("k", 32))))
	must(t, err)
	_, err = onceward.Do(t.Context(), service, "http", "sealed", func(context.Context) (int, error) { return 1, nil })
	must(t, err)
	g, err := onceward.New(store, onceward.Logger(nil))
	must(t, err)
	doubtRequest(g, "doubt", "")
	for key, kind := range map[string]keys.RetryKind{"sealed": keys.RetryEncrypted, "doubt": keys.RetryInDoubt} {
		err := editorOf(g).Apply(t.Context(), keys.Redact{}, get(t, g, "http", key))
		if got := get(t, g, "http", key).Retry(); audit.OutcomeOf(err) != audit.Refused || got.Kind != kind {
			t.Errorf("%s: %v, and then %+v", key, err, got)
		}
	}
	must(t, editorOf(service).Apply(t.Context(), keys.Redact{}, get(t, service, "http", "sealed")))
}

func TestRetrySaysWhatTheMiddlewareThenAnswers(t *testing.T) {
	g := newGuard()
	guarded, err := oncehttp.Middleware(g)
	must(t, err)
	handler := guarded(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.WriteHeader(http.StatusCreated)
		if r.URL.Path == "/large" {
			_, _ = w.Write(make([]byte, 9<<20))
		}
	}))
	post := func(key string) *httptest.ResponseRecorder {
		w, r := httptest.NewRecorder(), httptest.NewRequest(http.MethodPost, "/"+key, http.NoBody)
		r.Header.Set("Idempotency-Key", key)
		handler.ServeHTTP(w, r)
		return w
	}
	for _, c := range []struct {
		key    string
		kind   keys.RetryKind
		status int
		body   string
	}{{"small", keys.RetryReplay, 201, ""}, {"large", keys.RetryNotKept, 500, "too large"}, {"erased", keys.RetryRedacted, 500, "redacted"}} {
		post(c.key)
		if c.kind == keys.RetryRedacted {
			must(t, editorOf(g).Apply(t.Context(), keys.Redact{}, get(t, g, "http", c.key)))
		}
		said, w := get(t, g, "http", c.key).Retry(), post(c.key)
		if said.Kind != c.kind || !strings.Contains(said.Text, "201") || w.Code != c.status || !strings.Contains(w.Body.String(), c.body) {
			t.Errorf("%s: it said %+v, and the retry got %d %.200s", c.key, said, w.Code, w.Body)
		}
	}
}

func TestALikelySlipInAResponseGetsAWarning(t *testing.T) {
	for _, c := range []struct {
		status           int
		kind, body, want string
	}{
		{200, "", "", "empty"}, {201, "", " \r\n", "empty"}, {204, "", "", ""}, {404, "", "", ""},
		{500, "", "", "Every retry will get it"}, {502, "", "{}", "502 is an error"}, {503, "", "{", "not valid JSON"},
		{200, "", `{"id":7,}`, "not valid JSON"}, {200, "", "\ufeff{}", "not valid JSON"},
		{402, "application/problem+json; charset=utf-8", "no", "not valid JSON"},
		{200, "", `{"id":7}`, ""}, {200, "", "paid", ""}, {200, "text/plain", "[ok]", ""},
	} {
		header := http.Header{}
		if c.kind != "" {
			header["content-type"] = []string{c.kind}
		}
		change, err := keys.Responded(c.status, header, []byte(c.body))
		must(t, err)
		if got := strings.Join(change.Warnings(), ""); !strings.Contains(got, c.want) || (got == "") != (c.want == "") {
			t.Errorf("%+v: %q", c, got)
		}
	}
}
