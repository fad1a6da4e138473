package transactions_test

import (
	"context"
	"database/sql"
	"errors"
	"net/http"
	"net/http/httptest"
	"strconv"
	"sync"
	"testing"
	"time"

	"github.com/onceward/onceward"
	"github.com/onceward/onceward/oncehttp"
	"github.com/onceward/onceward/store/sqlstore"
)

func TestNothingCommitsAfterSQLiteRollsBackByItself(t *testing.T) {
	s := openShop(t, database{"sqlite", t.TempDir() + "/shop.db"})
	run(t, s.db, "CREATE TABLE seen (id INT UNIQUE ON CONFLICT ROLLBACK); INSERT INTO seen VALUES (1)")
	_, err := sqlstore.DoTx(t.Context(), s.g, "op", "k", func(ctx context.Context, tx *sql.Tx) (int, error) {
		_, _ = tx.ExecContext(ctx, "INSERT INTO seen VALUES (1)")
		_ = insert(ctx)
		return 1, nil
	})
	if !errors.Is(err, onceward.ErrCommit) {
		t.Errorf("got %v", err)
	}
	s.want(t, "op", "k", 0, onceward.StateAbsent)
	_, err = onceward.Do(t.Context(), s.g, "op", "plain", func(context.Context) (int, error) { return 1, nil })
	must(t, err) // the hook is gone from the pool
}

func TestQueuedTransactionsLetOtherCallsThrough(t *testing.T) {
	onEachDatabase(t, func(t *testing.T, d database) {
		s := openShop(t, d, onceward.Lease(time.Hour), onceward.StoreTimeout(20*time.Second))
		began, end, over := make(chan struct{}, 16), make(chan struct{}, 2), make(chan struct{})
		var wg sync.WaitGroup
		defer wg.Wait()
		defer close(over)
		for i := range cap(began) {
			wg.Go(func() {
				_, _ = sqlstore.DoTx(t.Context(), s.g, "op", strconv.Itoa(i), func(context.Context, *sql.Tx) (int, error) {
					began <- struct{}{}
					select {
					case <-end:
					case <-over:
					}
					return i, nil
				})
			})
		}
		<-began
		time.Sleep(200 * time.Millisecond) // the rest queue
		if d.driver == "sqlite" {          // the running transaction, and one that may follow the sweeper's turn
			time.AfterFunc(500*time.Millisecond, func() { end <- struct{}{}; end <- struct{}{} })
		}
		_, err := s.g.Begin(t.Context(), "op", "plain")
		must(t, err)
	})
}

func TestInTxInsideAPlainMiddlewareIsRefused(t *testing.T) {
	s := openShop(t, database{"sqlite", t.TempDir() + "/shop.db"})
	outer, err := oncehttp.Middleware(s.g)
	must(t, err)
	inner, err := oncehttp.Middleware(s.g, oncehttp.InTx())
	must(t, err)
	client, r := httptest.NewRecorder(), httptest.NewRequest(http.MethodPost, "/", nil)
	r.Header.Set("Idempotency-Key", "k")
	outer(inner(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { t.Error("it ran") }))).ServeHTTP(client, r)
	if client.Code != http.StatusInternalServerError {
		t.Errorf("got %d", client.Code)
	}
	s.want(t, "http", "k", 0, onceward.StateAbsent)
}
