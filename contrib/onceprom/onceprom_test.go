package onceprom_test

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"github.com/onceward/onceward"
	"github.com/onceward/onceward/contrib/onceprom"
	"github.com/onceward/onceward/outbox"
	"github.com/onceward/onceward/store/sqlitestore"
)

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

// scrape must succeed, and have each of the lines.
func scrape(t *testing.T, registry *prometheus.Registry, lines ...string) string {
	t.Helper()
	w := httptest.NewRecorder()
	promhttp.HandlerFor(registry, promhttp.HandlerOpts{}).ServeHTTP(w, httptest.NewRequest(http.MethodGet, "/metrics", nil))
	for _, line := range lines {
		if w.Code != http.StatusOK || !strings.Contains(w.Body.String(), "\n"+line+"\n") {
			t.Errorf("want %s, and got %d:\n%s", line, w.Code, w.Body)
		}
	}
	return w.Body.String()
}

func TestCountsAreLeftOutWhileTheyCannotBeRead(t *testing.T) {
	store := must(sqlitestore.Open(t.Context(), filepath.Join(t.TempDir(), "app.db")))
	defer store.Close()
	g := must(onceward.New(store, onceward.Logger(nil)))
	refuse := func(context.Context, int) error { return onceward.Permanent(errors.New("refused")) }
	mail, empty := must(outbox.Open(t.Context(), g, "mail", refuse)), must(outbox.Open(t.Context(), g, "empty", refuse))
	defer mail.Close()
	defer empty.Close()
	must(mail.Post(t.Context(), 1))
	if err := mail.Drain(t.Context()); err != nil {
		t.Fatal(err)
	}
	must(mail.Post(t.Context(), 2, outbox.After(time.Hour)))
	must(mail.Post(t.Context(), 3, outbox.After(time.Hour)))

	registry := prometheus.NewPedanticRegistry()
	registry.MustRegister(onceprom.Outbox("mail", mail), onceprom.Outbox("empty", empty), prometheus.NewCounter(prometheus.CounterOpts{Name: "other"}))
	scrape(t, registry, `onceward_outbox_up{name="mail"} 1`, `onceward_outbox_pending{name="mail"} 2`, `onceward_outbox_failed{name="mail"} 1`,
		fmt.Sprint(`onceward_outbox_backlog_bytes{name="mail"} `, must(mail.Stats(t.Context())).Bytes),
		`onceward_outbox_pending{name="empty"} 0`, `onceward_outbox_oldest_pending_seconds{name="empty"} 0`)

	must(store.DB().ExecContext(t.Context(), "DROP TABLE onceward_records_outbox"))
	if text := scrape(t, registry, `onceward_outbox_up{name="mail"} 0`, "other 0"); strings.Count(text, "\nonceward_") != 2 {
		t.Errorf("want no counts in:\n%s", text)
	}
}
