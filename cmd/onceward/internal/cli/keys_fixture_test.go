package cli

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"strings"
	"testing"

	"github.com/onceward/onceward"
	"github.com/onceward/onceward/internal/operator/keys"
	"github.com/onceward/onceward/oncehttp"
	"github.com/onceward/onceward/store/sqlitestore"
)

// A shop is a guarded API that keeps its SQLite file open while the keys
// commands use it.
type shop struct {
	t       *testing.T
	url     string
	guard   *onceward.Guard
	handler http.Handler
	runs    int
	faulty  bool
}

func newShop(t *testing.T) *shop {
	t.Helper()
	path := filepath.Join(t.TempDir(), "keys.db")
	store, err := sqlitestore.Open(t.Context(), path)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { store.Close() })
	s := &shop{t: t, url: "sqlite:" + path}
	if s.guard, err = onceward.New(store, onceward.Logger(nil)); err != nil {
		t.Fatal(err)
	}
	guarded, err := oncehttp.Middleware(s.guard, oncehttp.Scope(func(r *http.Request) string { return r.Header.Get("User") }))
	if err != nil {
		t.Fatal(err)
	}
	s.handler = guarded(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		s.runs++
		if s.faulty {
			oncehttp.MarkInDoubt(r.Context())
		}
		w.WriteHeader(http.StatusCreated)
		fmt.Fprint(w, "private receipt")
	}))
	return s
}

func (s *shop) post(key, user string) *httptest.ResponseRecorder {
	req := httptest.NewRequest(http.MethodPost, "/orders", http.NoBody)
	req.Header.Set("Idempotency-Key", key)
	req.Header.Set("User", user)
	w := httptest.NewRecorder()
	s.handler.ServeHTTP(w, req)
	return w
}

func (s *shop) doubt(key, user string) {
	s.faulty = true
	s.post(key, user)
	s.faulty = false
}

// begin claims a function's key, for the test to end.
func (s *shop) begin(key string, opts ...onceward.CallOption) *onceward.Call {
	s.t.Helper()
	call, err := s.guard.Begin(context.Background(), "charge", key, opts...)
	if err != nil {
		s.t.Fatal(err)
	}
	s.t.Cleanup(call.Release)
	return call
}

// keys runs a keys command that must exit with code, and returns its output.
func (s *shop) keys(code int, args ...string) (stdout, stderr string) {
	s.t.Helper()
	var out, errs strings.Builder
	args = append([]string{"keys", "--store", s.url}, args...)
	if got := Run(s.t.Context(), args, strings.NewReader("from stdin"), &out, &errs); got != code {
		s.t.Fatalf("%q exited with %d, want %d\n%s%s", args[3:], got, code, &out, &errs)
	}
	return out.String(), errs.String()
}

// says runs a keys command whose output must have each of the words.
func (s *shop) says(code int, args []string, words ...string) {
	s.t.Helper()
	stdout, stderr := s.keys(code, args...)
	for _, word := range words {
		if !strings.Contains(stdout+stderr, word) {
			s.t.Errorf("%q does not say %q:\n%s%s", args, word, stdout, stderr)
		}
	}
}

func keysJSON[T any](s *shop, code int, args ...string) (values []T) {
	s.t.Helper()
	stdout, _ := s.keys(code, append(args, "--json")...)
	if err := json.Unmarshal([]byte(stdout), &values); err != nil {
		s.t.Fatalf("%v in %s", err, stdout)
	}
	return values
}

// lists checks the keys that list finds with the given filters.
func (s *shop) lists(want string, filters ...string) {
	s.t.Helper()
	var found []string
	for _, v := range keysJSON[keys.View](s, 0, append([]string{"list"}, filters...)...) {
		found = append(found, v.Key)
	}
	if got := strings.Join(found, " "); got != want {
		s.t.Errorf("list %q found %q, want %q", filters, got, want)
	}
}
