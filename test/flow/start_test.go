package flow_test

import (
	"context"
	"database/sql"
	"errors"

	"github.com/onceward/onceward"
	"github.com/onceward/onceward/flow"
)

var errRolledBack = errors.New("rolled back")

// transact runs work as the call with this key, in a transaction.
func (r replica) transact(ctx context.Context, key string, level sql.IsolationLevel, work func(context.Context) error) error {
	_, err := onceward.Do(ctx, r.Guard, "order", key, func(ctx context.Context) (bool, error) { return true, work(ctx) }, onceward.Isolation(level))
	return err
}

var levels = []sql.IsolationLevel{sql.LevelDefault, sql.LevelReadCommitted, sql.LevelRepeatableRead}

func aStartedFlowExistsOnlyIfItsTransactionCommits(s scene) {
	var ran trail
	r := s.replica()
	f := s.open(r, ran.echo)
	for key, end := range map[string]error{"rolled back": onceward.NotDone(errRolledBack), "refused": onceward.Permanent(errRolledBack), "committed": nil} {
		s.wantError(r.transact(s.Context(), key, sql.LevelDefault, func(ctx context.Context) error {
			s.must(f.Start(ctx, key, key))
			s.wantState(f, key, flow.StateAbsent)
			return end
		}), errors.Unwrap(end))
	}
	s.drain(f)
	s.want(&ran, "committed")
	s.wantState(f, "committed", flow.StateDone)
	s.wantState(f, "rolled back", flow.StateAbsent)
	s.wantState(f, "refused", flow.StateAbsent)
}

func startInATransactionRefusesAnotherInput(s scene) {
	r := s.replica()
	f := s.open(r, nil)
	s.must(f.Start(s.Context(), "order", "tea"))
	check := func(when string) {
		for _, level := range levels {
			for input, want := range map[string]error{"tea": nil, "coffee": onceward.ErrMismatch} {
				s.wantError(r.transact(s.Context(), when+input+level.String(), level, func(ctx context.Context) error {
					return f.Start(ctx, "order", input)
				}), want)
			}
		}
	}
	check("unfinished")
	var ran trail
	s.drain(s.open(s.replica(), ran.echo))
	check("done")
	s.drain(f)
	s.want(&ran, "tea")
}

// Under Repeatable Read, which is MySQL's default, a plain read would miss the other flow, and
// Start would pass for a success. PostgreSQL refuses the write instead, and a retry sees the flow.
func startSeesAFlowThatIsNewerThanItsSnapshot(s scene) {
	r := s.replica()
	s.makeBooks(r)
	f, other := s.open(r, nil), s.open(s.replica(), nil)
	for _, level := range levels {
		key := level.String()
		start := func(ctx context.Context) error {
			s.must(inTx(ctx, "SELECT count(*) FROM "+r.books)) // takes the snapshot
			s.must(other.Start(s.Context(), key, "tea"))
			return f.Start(ctx, key, "coffee")
		}
		err := r.transact(s.Context(), key, level, start)
		if s.database.Driver != "mysql" && errors.Is(err, onceward.ErrUnavailable) {
			err = r.transact(s.Context(), key, level, start)
		}
		if !errors.Is(err, onceward.ErrMismatch) {
			s.Errorf("at the level %v, Start returned %v", level, err)
		}
	}
}
