package transactions_test

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/jackc/pgx/v5/stdlib"
	"gorm.io/driver/postgres"
	"gorm.io/gorm"

	"github.com/onceward/onceward"
	"github.com/onceward/onceward/internal/testserver"
	"github.com/onceward/onceward/oncehttp"
	"github.com/onceward/onceward/store/sqlstore"
)

// A shop has a table of orders, each named for the key that made it.
type shop struct {
	db *sql.DB
	g  *onceward.Guard
}

func openShop(t *testing.T, d database, opts ...onceward.Option) shop {
	db, g := d.open(t, opts...)
	run(t, db, "CREATE TABLE orders (name VARCHAR(99))")
	return shop{db, g}
}

func insert(ctx context.Context) error {
	_, err := sqlstore.TxFrom(ctx).ExecContext(ctx, "INSERT INTO orders VALUES ('"+onceward.CallFrom(ctx).Key()+"')")
	return err
}

func (s shop) want(t *testing.T, name, key string, orders int, state onceward.State) {
	t.Helper()
	e, err := s.g.Get(t.Context(), name, key)
	if got := number(t, s.db, "SELECT count(*) FROM orders WHERE name = '"+key+"'"); got != orders || e.State != state {
		t.Errorf("%s: %d orders, and the key is %s (%v); want %d and %s", key, got, e.State, err, orders, state)
	}
}

func TestOutcomes(t *testing.T) {
	onEachDatabase(t, func(t *testing.T, d database) {
		s := openShop(t, d)
		t.Run("of functions", s.functionOutcomes)
		t.Run("of handlers", s.handlerOutcomes)
		t.Run("of gRPC handlers", s.grpcOutcomes)
		t.Run("of large responses", s.largeOutcomes)
		t.Run("of duplicates", s.duplicateOutcomes)
	})
}

func (s shop) functionOutcomes(t *testing.T) {
	for key, tc := range map[string]struct {
		end    func() error
		orders int
		state  onceward.State
	}{
		"result":    {func() error { return nil }, 1, onceward.StateDone},
		"permanent": {func() error { return onceward.Permanent(errors.New("no")) }, 0, onceward.StateDone},
		"plain":     {func() error { return errors.New("no") }, 0, onceward.StateAbsent},
		"timeout":   {func() error { return context.DeadlineExceeded }, 0, onceward.StateAbsent},
		"panic":     {func() error { panic("oops") }, 0, onceward.StateAbsent},
	} {
		for range 2 {
			func() {
				defer func() { _ = recover() }()
				_, err := sqlstore.DoTx(t.Context(), s.g, "op", key, func(ctx context.Context, _ *sql.Tx) (int, error) {
					must(t, insert(ctx))
					return 1, tc.end()
				})
				if (err == nil) != (tc.orders == 1) || errors.Is(err, onceward.ErrInDoubt) {
					t.Errorf("%s: got %v", key, err)
				}
			}()
			s.want(t, "op", key, tc.orders, tc.state)
		}
	}
}

func (s shop) handlerOutcomes(t *testing.T) {
	once, err := oncehttp.Middleware(s.g, oncehttp.InTx())
	must(t, err)
	for key, tc := range map[string]struct {
		status, sent, orders int
		state                onceward.State
	}{
		"created":       {201, 201, 1, onceward.StateDone},
		"refused":       {409, 409, 0, onceward.StateDone},
		"failed":        {500, 500, 0, onceward.StateAbsent},
		"throttled":     {429, 429, 0, onceward.StateAbsent},
		"in doubt":      {201, 503, 0, onceward.StateAbsent},
		"not committed": {201, 503, 0, onceward.StateAbsent},
	} {
		for range 2 {
			client, r := httptest.NewRecorder(), httptest.NewRequest(http.MethodPost, "/", nil)
			r.Header.Set("Idempotency-Key", key)
			once(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
				must(t, insert(r.Context()))
				w.WriteHeader(tc.status)
				fmt.Fprint(w, strings.Repeat("x", 100<<10))
				must(t, http.NewResponseController(w).Flush())
				if client.Code != http.StatusOK {
					t.Error("the response was not held back")
				}
				switch key {
				case "in doubt":
					oncehttp.MarkInDoubt(r.Context())
				case "not committed":
					must(t, sqlstore.TxFrom(r.Context()).Rollback())
				}
			})).ServeHTTP(client, r)
			if client.Code != tc.sent || (tc.sent == tc.status && client.Body.Len() != 100<<10) {
				t.Errorf("%s: the client got %d with %d bytes, want %d", key, client.Code, client.Body.Len(), tc.sent)
			}
			s.want(t, "http", key, tc.orders, tc.state)
		}
	}
}

func (s shop) duplicateOutcomes(t *testing.T) {
	owner, err := s.g.Begin(t.Context(), "op", "held", onceward.InTx())
	must(t, err)
	defer owner.Release()
	second := func(ctx context.Context, opts ...onceward.CallOption) (int, error) {
		return onceward.Do(ctx, s.g, "op", "held", func(context.Context) (int, error) { return 2, nil }, opts...)
	}
	_, inTx := second(t.Context(), onceward.Wait(0), onceward.InTx())
	_, plain := second(t.Context(), onceward.Wait(0))
	_, nested := second(owner.Context(), onceward.InTx())
	for _, err := range []error{inTx, plain, nested} {
		if !errors.Is(err, onceward.ErrInProgress) {
			t.Errorf("a duplicate got %v", err)
		}
	}
	time.AfterFunc(20*time.Millisecond, func() { owner.Complete([]byte("1")) })
	if got, err := second(t.Context(), onceward.InTx()); got != 1 || err != nil {
		t.Errorf("a waiter got %d, %v", got, err)
	}
}

func TestSQLiteTransactionHasADeadline(t *testing.T) {
	s := openShop(t, database{"sqlite", t.TempDir() + "/shop.db"}, onceward.Lease(3*time.Second), onceward.StoreTimeout(time.Minute))
	_, err := sqlstore.DoTx(t.Context(), s.g, "op", "slow", func(ctx context.Context, _ *sql.Tx) (int, error) {
		_ = insert(ctx)
		// This needs the write lock, so it returns only if the transaction is ended.
		return onceward.Do(t.Context(), s.g, "op", "other", func(context.Context) (int, error) { return 1, nil })
	})
	if !errors.Is(err, onceward.ErrCommit) || !strings.Contains(err.Error(), "write lock") {
		t.Errorf("got %v", err)
	}
	s.want(t, "op", "slow", 0, onceward.StateAbsent)
}

func TestGORMAndPgxTakePart(t *testing.T) {
	type Order struct{ Name string }
	s := openShop(t, database{"pgx", testserver.Postgres(t).URL})
	orm, err := gorm.Open(postgres.New(postgres.Config{Conn: s.db}))
	must(t, err)
	for _, fail := range []error{errors.New("no"), nil, nil} {
		_, err := sqlstore.DoTx(t.Context(), s.g, "op", "k", func(ctx context.Context, tx *sql.Tx) (int, error) {
			session := orm.WithContext(ctx)
			session.Statement.ConnPool = tx
			must(t, session.Create(&Order{"k"}).Error)
			must(t, sqlstore.ConnFrom(ctx).Raw(func(driverConn any) error {
				_, err := driverConn.(*stdlib.Conn).Conn().Exec(ctx, "INSERT INTO orders VALUES ('k')")
				return err
			}))
			return 0, fail
		})
		if !errors.Is(err, fail) {
			t.Fatal(err)
		}
	}
	s.want(t, "op", "k", 2, onceward.StateDone)
}
