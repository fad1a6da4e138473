package pgxstore_test

import (
	"context"
	"errors"
	"strconv"
	"strings"
	"sync"
	"testing"

	"github.com/jackc/pgx/v5"

	"github.com/onceward/onceward"
)

// The work takes its steps and ignores their errors. The retry inserts one order.
func endingTheTransactionIsAnError(t *testing.T, s *shop) {
	type fate struct {
		retry  error
		orders int
	}
	once, held := fate{nil, 1}, onceward.ErrDamaged
	for steps, want := range map[string]fate{
		"insert, tx.Commit":                    once,
		"insert, tx.Commit, fail":              once,
		"insert, tx.Rollback":                  once,
		"tx.Rollback, insert, fail for good":   once,
		"insert, nonsense":                     once,
		"insert, leave rows open":              once,
		"insert, DELETE FROM records":          once,
		"insert, COMMIT":                       {held, 1},
		"insert, COMMIT, insert, fail":         {held, 1},
		"insert, COMMIT AND CHAIN, insert":     {held, 1},
		"ROLLBACK, insert":                     {held, 0},
		"ROLLBACK AND CHAIN, insert, fail":     {held, 0},
		"ROLLBACK AND CHAIN, insert, nonsense": {held, 0},
		"ROLLBACK, insert, fail for good":      {held, 0},
		"ROLLBACK, insert on conn":             {held, 1},
	} {
		if s.do(t.Context(), steps, func(ctx context.Context, tx pgx.Tx) error { return s.takeSteps(ctx, tx, steps) }) == nil {
			t.Errorf("%s: no error", steps)
		}
		if err := s.do(t.Context(), steps, s.order(steps)); !errors.Is(err, want.retry) {
			t.Errorf("%s: the retry got %v, want %v", steps, err, want.retry)
		}
		s.wantOrders(t, steps, want.orders)
	}
}

func (s *shop) takeSteps(ctx context.Context, tx pgx.Tx, steps string) error {
	for step := range strings.SplitSeq(steps, ", ") {
		switch step {
		case "insert":
			_ = s.order(steps)(ctx, tx)
		case "insert on conn":
			_, _ = tx.Conn().Exec(ctx, "INSERT INTO "+s.orders+" VALUES ($1)", steps)
		case "leave rows open":
			_, _ = tx.Query(ctx, "SELECT 1")
		case "tx.Commit":
			_ = tx.Commit(ctx)
		case "tx.Rollback":
			_ = tx.Rollback(ctx)
		case "fail":
			return errors.New("no")
		case "fail for good":
			return onceward.Permanent(errors.New("no"))
		default:
			_, _ = tx.Exec(ctx, strings.Replace(step, "records", s.table, 1))
		}
	}
	return nil
}

// A part that has a deadline of its own runs out of time between two statements, and the work goes on.
func savepointsEndAfterTheirContext(t *testing.T, s *shop) {
	for name, result := range map[string]error{"given up": context.Canceled, "finished": nil} {
		var orders int
		must(t, s.do(t.Context(), name, func(ctx context.Context, tx pgx.Tx) error {
			ctx, cancel := context.WithCancel(ctx)
			defer cancel()
			if pgx.BeginFunc(ctx, tx, func(part pgx.Tx) error {
				defer cancel()
				return errors.Join(s.order(name)(ctx, part), result)
			}) == nil {
				orders = 1
			}
			return nil
		}))
		s.wantOrders(t, name, orders)
	}
}

// statements each insert one order with this name.
func (s *shop) statements(ctx context.Context, tx pgx.Tx, name string) []func() error {
	insert := "INSERT INTO " + s.orders + " VALUES ($1) RETURNING name"
	return []func() error{
		func() error { return s.order(name)(ctx, tx) },
		func() error { return tx.QueryRow(ctx, insert, name).Scan(new(string)) },
		func() error {
			rows, _ := tx.Query(ctx, insert, name)
			_, err := pgx.CollectOneRow(rows, pgx.RowTo[string])
			return err
		},
		func() error {
			var batch pgx.Batch
			batch.Queue(insert, name)
			return tx.SendBatch(ctx, &batch).Close()
		},
		func() error {
			return pgx.BeginFunc(ctx, tx, func(nested pgx.Tx) error { return s.order(name)(ctx, nested) })
		},
		func() error {
			_, err := tx.CopyFrom(ctx, pgx.Identifier{s.orders}, []string{"name"}, pgx.CopyFromRows([][]any{{name}}))
			return err
		},
	}
}

func everyKindOfStatementTakesPart(t *testing.T, s *shop) {
	var kinds int
	for _, fail := range []error{errors.New("no"), nil, nil} {
		err := s.do(t.Context(), "k", func(ctx context.Context, tx pgx.Tx) error {
			_ = pgx.BeginFunc(ctx, tx, func(nested pgx.Tx) error {
				must(t, s.order("k")(ctx, nested))
				_, err := nested.Exec(ctx, "nonsense")
				return err
			})
			statements := s.statements(ctx, tx, "k")
			for _, statement := range statements {
				must(t, statement())
			}
			kinds = len(statements)
			return fail
		})
		if !errors.Is(err, fail) {
			t.Fatal(err)
		}
	}
	s.wantOrders(t, "k", kinds)
}

// The work leaves a goroutine writing, as a handler that is given up on does.
func lateWorkReachesNoOtherCall(t *testing.T, s *shop) {
	errNo := errors.New("no")
	for i := range 20 {
		var late sync.WaitGroup
		var statements []func() error
		var objects pgx.LargeObjects
		err := s.do(t.Context(), "late", func(_ context.Context, tx pgx.Tx) error {
			statements, objects = s.statements(t.Context(), tx, "late"), tx.LargeObjects()
			started := make(chan struct{})
			late.Go(func() {
				close(started)
				for range 20 {
					_ = statements[i%len(statements)]()
				}
			})
			<-started
			return errNo
		})
		if !errors.Is(err, errNo) {
			t.Fatal(err)
		}
		must(t, s.do(t.Context(), strconv.Itoa(i), func(ctx context.Context, _ pgx.Tx) error {
			late.Wait()
			for _, statement := range statements {
				if err := statement(); !errors.Is(err, pgx.ErrTxClosed) {
					t.Errorf("a late statement got %v", err)
				}
			}
			if _, err := objects.Create(ctx, 0); err == nil {
				t.Error("a late large object was made")
			}
			return nil
		}))
	}
	s.wantOrders(t, "late", 0)
}

func workKeepsItsLockTimeout(t *testing.T, s *shop) {
	must(t, s.do(t.Context(), "k", func(ctx context.Context, tx pgx.Tx) error {
		var timeout string
		if err := tx.QueryRow(ctx, "SHOW lock_timeout").Scan(&timeout); timeout != "0" {
			t.Errorf("lock_timeout is %q, %v", timeout, err)
		}
		return nil
	}))
}
