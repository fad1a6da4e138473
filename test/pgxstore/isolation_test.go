package pgxstore_test

import (
	"context"
	"database/sql"
	"errors"
	"net/http"
	"net/http/httptest"
	"testing"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"

	"github.com/onceward/onceward"
	"github.com/onceward/onceward/consumer"
	"github.com/onceward/onceward/oncehttp"
	"github.com/onceward/onceward/store/pgxstore"
)

// Two calls each read what the other writes, so the second cannot commit.
func serializationFailureIsNotDone(t *testing.T, s *shop) {
	serializable := onceward.Isolation(sql.LevelSerializable)
	readAndOrder := func(name string) func(context.Context, pgx.Tx) error {
		return func(ctx context.Context, tx pgx.Tx) error {
			_, err := tx.Exec(ctx, "SELECT count(*) FROM "+s.orders)
			return errors.Join(err, s.order(name)(ctx, tx))
		}
	}
	err := s.do(t.Context(), "loser", func(ctx context.Context, tx pgx.Tx) error {
		must(t, readAndOrder("loser")(ctx, tx))
		must(t, s.do(t.Context(), "winner", readAndOrder("winner"), serializable))
		return nil
	}, serializable)
	if server, ok := errors.AsType[*pgconn.PgError](err); !ok || server.Code != "40001" || !errors.Is(err, onceward.ErrCommit) {
		t.Errorf("got %v", err)
	}
	s.wantOrders(t, "loser", 0)
	for range 2 {
		must(t, s.do(t.Context(), "loser", readAndOrder("loser"), serializable))
	}
	s.wantOrders(t, "loser", 1)
}

func adaptersChooseTheirIsolation(t *testing.T, s *shop) {
	var got string
	show := func(ctx context.Context) error {
		return pgxstore.TxFrom(ctx).QueryRow(ctx, "SHOW transaction_isolation").Scan(&got)
	}
	middleware := func(opt oncehttp.Option, next http.Handler) http.Handler {
		once, err := oncehttp.Middleware(s.g, opt)
		must(t, err)
		return once(next)
	}
	handler := http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) { must(t, show(r.Context())) })
	post := func(h http.Handler, key string) int {
		r, w := httptest.NewRequestWithContext(t.Context(), http.MethodPost, "/", nil), httptest.NewRecorder()
		r.Header.Set("Idempotency-Key", key)
		h.ServeHTTP(w, r)
		return w.Code
	}

	for level, want := range map[sql.IsolationLevel]string{
		sql.LevelDefault: "read committed", sql.LevelRepeatableRead: "repeatable read", sql.LevelSerializable: "serializable",
	} {
		c, err := consumer.New(s.g, "messages", func(id string) string { return id },
			func(ctx context.Context, _ string) error { return show(ctx) }, consumer.Isolation(level))
		must(t, err)
		for adapter, call := range map[string]func(){
			"DoTx": func() {
				must(t, s.do(t.Context(), want, func(ctx context.Context, _ pgx.Tx) error { return show(ctx) }, onceward.Isolation(level)))
			},
			"the consumer":   func() { must(t, c.Handle(t.Context(), want)) },
			"the middleware": func() { post(middleware(oncehttp.Isolation(level), handler), "level-"+want[:4]) },
		} {
			got = ""
			call()
			if got != want {
				t.Errorf("%s ran at %q, want %q", adapter, got, want)
			}
		}
	}

	got = ""
	twice := middleware(oncehttp.InTx(), middleware(oncehttp.Isolation(sql.LevelSerializable), handler))
	if status := post(twice, "mounted-twice"); status < 500 || got != "" {
		t.Errorf("inside a middleware of another level, the handler ran at %q, with status %d", got, status)
	}

	_, ofMiddleware := oncehttp.Middleware(s.g, oncehttp.Isolation(sql.LevelSnapshot))
	_, ofConsumer := consumer.New(s.g, "messages", func(id string) string { return id },
		func(context.Context, string) error { return nil }, consumer.Isolation(sql.LevelSnapshot))
	ofCall := s.do(t.Context(), "k", s.order("k"), onceward.Isolation(sql.LevelSnapshot))
	if ofMiddleware == nil || ofConsumer == nil || ofCall == nil {
		t.Errorf("an unknown level got %v, %v and %v", ofMiddleware, ofConsumer, ofCall)
	}
}
