package console

import (
	"net/http"
	"net/http/httptest"
	"net/url"
	"strings"
	"testing"

	"github.com/onceward/onceward"
	"github.com/onceward/onceward/internal/operator/queue"
	"github.com/onceward/onceward/store/memstore"
)

func FuzzRefsAndCursorsHaveOneSpelling(f *testing.F) {
	for _, seed := range []string{"", keyRef("a/b", "\xff."), "YQ.YR", "YQ\n.YQ", "-1_2", "+1_02"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		if name, key, ok := parseKeyRef(text); ok && keyRef(name, key) != text {
			t.Errorf("%q was read as %q and %q", text, name, key)
		}
		if at, serial, err := queue.ParseCursor(text); err == nil && text != "" && queue.Cursor(at, serial) != text {
			t.Errorf("%q was read as %d and %d", text, at, serial)
		}
	})
}

func FuzzNoURLFailsOrLeadsElsewhere(f *testing.F) {
	for _, seed := range []string{"//other.example/x", `/\site`, "/a/https:", "/api/v1/keys/../status", "/api/v1/keys/AA.AA", "/api/v1/audit?older_than=1e99d"} {
		f.Add(seed)
	}
	g, _ := onceward.New(memstore.New(), onceward.Logger(nil))
	c, err := New(g, AllowAnyone())
	if err != nil {
		f.Fatal(err)
	}
	defer c.Close()
	f.Fuzz(func(t *testing.T, target string) {
		u, err := url.ParseRequestURI(target)
		if err != nil {
			return
		}
		w := httptest.NewRecorder()
		c.ServeHTTP(w, &http.Request{Method: http.MethodGet, Host: "localhost", URL: u, RequestURI: target})
		if to := w.Header().Get("Location"); w.Code >= http.StatusInternalServerError || (to != "" && !strings.HasPrefix(to, "./")) {
			t.Errorf("got %d %q %s", w.Code, to, w.Body)
		}
	})
}
