package rpc_test

import (
	"context"
	"errors"
	"slices"
	"sync/atomic"
	"testing"

	"github.com/jackc/pgx/v5/pgxpool"
	"google.golang.org/grpc/codes"

	"github.com/onceward/onceward/flow"
	"github.com/onceward/onceward/internal/testserver"
	"github.com/onceward/onceward/store/pgxstore"
	"github.com/onceward/onceward/store/sqlstore"
)

func TestATransactionCommitsOnlyWithOK(t *testing.T) {
	for code, reruns := range map[codes.Code]bool{
		codes.OK: false, codes.FailedPrecondition: false, codes.Internal: true, codes.DeadlineExceeded: true,
	} {
		t.Run(code.String(), func(t *testing.T) {
			eachLibrary(t, func(t *testing.T, s *shop) {
				db := s.useSQLite().DB()
				must(db.Exec("CREATE TABLE orders (run INTEGER)"))
				s.work = func(ctx context.Context, run int32) error {
					must(sqlstore.TxFrom(ctx).ExecContext(ctx, "INSERT INTO orders VALUES (?)", run))
					if run == 1 && code != codes.OK {
						return s.fail(newStatus(code))
					}
					return nil
				}
				s.open(options{inTx: true})
				if a := s.create(lamp("k")); a.status.Code() != code {
					t.Errorf("the first call got %v; want %v", a.status, code)
				}
				var rows, want string
				switch retry := s.create(lamp("k")); {
				case code == codes.OK:
					s.wantReceipt(retry, 1, true)
					want = "1"
				case reruns:
					s.wantReceipt(retry, 2, false)
					want = "2"
				default:
					s.wantStatus(retry, newStatus(code), true)
				}
				must(0, db.QueryRow("SELECT coalesce(group_concat(run), '') FROM orders").Scan(&rows))
				if rows != want {
					t.Errorf("the rows of runs %q were committed; want %q", rows, want)
				}
			})
		})
	}
}

func TestOnPostgreSQLAnErrorRollsBackAndIsStoredOrReleased(t *testing.T) {
	pool := must(pgxpool.New(t.Context(), testserver.Postgres(t).URL))
	t.Cleanup(pool.Close)
	must(pool.Exec(t.Context(), "CREATE TABLE orders (test text, run int, PRIMARY KEY (test, run))"))
	store := must(pgxstore.New(t.Context(), pool))
	t.Cleanup(func() { store.Close() })
	eachLibrary(t, func(t *testing.T, s *shop) {
		s.store = store
		s.work = func(ctx context.Context, run int32) error {
			const insert = "INSERT INTO orders VALUES ($1, $2)"
			must(pgxstore.TxFrom(ctx).Exec(ctx, insert, t.Name(), run))
			switch run {
			case 1:
				return s.fail(newStatus(codes.Internal))
			case 2:
				return nil
			}
			_, err := pgxstore.TxFrom(ctx).Exec(ctx, insert, t.Name(), run) // it aborts the transaction
			if run == 3 && err != nil {
				return s.fail(soldOut)
			}
			return nil
		}
		s.open(options{inTx: true})
		made, refused, swallowed := lamp(t.Name()+"1"), lamp(t.Name()+"2"), lamp(t.Name()+"3")
		s.wantStatus(s.create(made), newStatus(codes.Internal), false)
		s.wantReceipt(s.create(made), 2, false)
		s.wantReceipt(s.create(made), 2, true)
		s.wantStatus(s.create(refused), soldOut, false)
		s.wantStatus(s.create(refused), soldOut, true)
		s.wantRefusal(s.create(swallowed), codes.Unavailable, "not-committed")
		var runs []int32
		must(0, pool.QueryRow(t.Context(), "SELECT array_agg(run) FROM orders WHERE test = $1", t.Name()).Scan(&runs))
		if !slices.Equal(runs, []int32{2}) {
			t.Errorf("the rows of runs %v were committed; want only run 2's", runs)
		}
	})
}

func TestInTxNeedsAStoreWithTransactions(t *testing.T) {
	eachLibrary(t, func(t *testing.T, s *shop) {
		s.guard = newGuard(t, s.store)
		if _, err := s.serve(s, options{inTx: true}); err == nil {
			t.Error("InTx was accepted on the memory store")
		}
	})
}

func TestNothingRunsWhileTheStoreIsDown(t *testing.T) {
	eachLibrary(t, func(_ *testing.T, s *shop) {
		store := s.useSQLite()
		s.open(options{})
		must(0, store.Close())
		s.wantRefusal(s.create(lamp("k")), codes.Unavailable, "store-unavailable")
		s.wantRuns(0)
	})
}

func TestAHandlerThatRunsAFlowIsResumedByARetry(t *testing.T) {
	eachLibrary(t, func(t *testing.T, s *shop) {
		s.guard = newGuard(t, s.useSQLite())
		var charges atomic.Int32
		charging, charged := make(chan struct{}), make(chan struct{})
		checkout := must(flow.Open(t.Context(), s.guard, "checkout", func(ctx context.Context, _ string) (int32, error) {
			return flow.Step(ctx, "charge", func(context.Context) (int32, error) {
				close(charging)
				<-charged
				return charges.Add(1), nil
			})
		}))
		defer checkout.Close()
		s.work = func(ctx context.Context, run int32) error {
			ctx, stopWaiting := context.WithCancel(ctx)
			defer stopWaiting()
			if run == 1 {
				go func() {
					<-charging
					stopWaiting()
				}()
			}
			_, err := checkout.Run(ctx, "k", "lamp")
			if run == 1 && !errors.Is(err, flow.ErrPending) {
				t.Errorf("the first wait ended with %v; want ErrPending", err)
			}
			return err
		}
		s.open(options{})

		if a := s.create(lamp("k")); a.err == nil {
			t.Error("the first call succeeded")
		}
		close(charged)
		other := lamp("k")
		other.Item = "clock"
		s.wantRefusal(s.create(other), codes.FailedPrecondition, "key-reused")
		s.wantReceipt(s.create(lamp("k")), 2, false)
		s.wantReceipt(s.create(lamp("k")), 2, true)
		if charges.Load() != 1 {
			t.Errorf("the flow charged %d times", charges.Load())
		}
	})
}
