package reconcile_test

import (
	"encoding/json"
	"io"
	"maps"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"testing"

	"github.com/onceward/onceward/test/harness"
)

func TestDeliveriesFromTheInboxAreSettled(t *testing.T) {
	if testing.Short() {
		t.Skip("takes long")
	}
	for _, queue := range []string{"outbox", "journal"} {
		t.Run(queue, func(t *testing.T) {
			t.Parallel()
			verdicts := map[string]string{"ran": `{"outcome":"happened","status":200}`, "lost": `{"outcome":"did-not-happen"}`, "unknown": ""}
			var mu sync.Mutex
			sent := map[string]int{}
			upstream := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
				var body struct{ Key string }
				_ = json.NewDecoder(r.Body).Decode(&body) // a bad one gets 404
				mu.Lock()
				defer mu.Unlock()
				switch {
				case r.URL.Path == "/hooks":
					sent[body.Key]++
					if sent[body.Key] == 1 {
						panic(http.ErrAbortHandler)
					}
				case verdicts[body.Key] == "":
					http.NotFound(w, r)
				default:
					_, _ = io.WriteString(w, verdicts[body.Key])
				}
			}))
			t.Cleanup(upstream.Close)

			store := harness.SQLite(t)
			flags := []string{"--webhook", "/hooks=json:key", "--inbox", "--reconcile-url", "/onceward", "--reconcile-after", "1ms", "--store-timeout", "30s"}
			list := []string{"outbox", "list", "--store", store}
			if queue == "journal" {
				dir := t.TempDir()
				flags, list = append(flags, "--journal", dir), []string{"journal", "list", dir}
			}
			proxy := harness.StartProxy(t, upstream.URL, store, flags...)
			for _, repeat := range []bool{false, true} {
				for id := range verdicts {
					if got := proxy.Send(http.MethodPost, "/hooks", `{"key":"`+id+`"}`); got.Status != http.StatusOK || got.Replayed != repeat {
						t.Fatalf("%s gets %+v", id, got)
					}
				}
				harness.Eventually(t, "only the unknown delivery to be left", func() bool {
					left := harness.Run(t, t.TempDir(), list...).Stdout
					return strings.Count(left, "~") == 1 && strings.Contains(left, "unknown~") && strings.Contains(left, "in doubt")
				})
			}
			mu.Lock()
			defer mu.Unlock()
			if want := map[string]int{"ran": 1, "lost": 2, "unknown": 1}; !maps.Equal(sent, want) {
				t.Errorf("the upstream got %v, want %v", sent, want)
			}
		})
	}
}
