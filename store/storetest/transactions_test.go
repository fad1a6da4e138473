package storetest

import (
	"context"
	"database/sql"
	"errors"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"

	"github.com/onceward/onceward"
	"github.com/onceward/onceward/store/memstore"
)

func TestBrokenTransactionsFailWithTheRuleNamed(t *testing.T) {
	for flaw, name := range map[flaw]string{
		diesWithItsContext: "Commit", commitsTheClaim: "Commit", commitsAfterRollback: "Rollback", ignoresTheVersion: "LostSwapTx",
		holdsNothing: "AtomicSwapTx", heldIsUnmarked: "HeldKey", holdsEveryKey: "OtherKeys", rollbackDeletes: "RollbackAtAnyTime",
		writesAtOnce: "WorkCommits", rollbackKeepsWrites: "WorkRollsBack", undoesNothing: "Undo", writesLate: "LateWork",
	} {
		t.Run(string(flaw), func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				r := txRules[slices.IndexFunc(txRules, func(r rule) bool { return r.name == name })]
				if err := verifyTx(t, r, flaw); err == nil || !strings.Contains(err.Error(), r.text) {
					t.Errorf("got %v, want a failure that states %q", err, r.text)
				}
			})
		})
	}
}

func TestSoundTransactionsPass(t *testing.T) {
	for _, r := range txRules {
		t.Run(r.name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				if err := verifyTx(t, r, ""); err != nil {
					t.Error(err)
				}
			})
		})
	}
}

type flaw string

const (
	diesWithItsContext   flaw = "dies with its context"
	commitsTheClaim      flaw = "commits the claim, and not the result"
	commitsAfterRollback flaw = "commits after a rollback"
	ignoresTheVersion    flaw = "ignores the version"
	holdsNothing         flaw = "holds no key"
	heldIsUnmarked       flaw = "leaves out NotDone"
	holdsEveryKey        flaw = "holds every key"
	rollbackDeletes      flaw = "deletes the record at a late rollback"
	writesAtOnce         flaw = "writes outside the transaction"
	rollbackKeepsWrites  flaw = "keeps the writes at a rollback"
	undoesNothing        flaw = "undoes nothing"
	writesLate           flaw = "lets late work write"
)

func verifyTx(t *testing.T, r rule, f flaw) error {
	s := &txStore{Store: memstore.New(), flaw: f, held: map[string]bool{}}
	return r.verifyWith(t.Context(), s, Work{
		Write: func(ctx context.Context, mark string) error { return onceward.CallFrom(ctx).Tx().(*memTx).write(mark) },
		Written: func(_ context.Context, mark string) (bool, error) {
			s.mu.Lock()
			defer s.mu.Unlock()
			return slices.Contains(s.marks, mark), nil
		},
	})
}

// A txStore has transactions in memory, which are sound but for its flaw.
type txStore struct {
	onceward.Store
	flaw flaw

	mu    sync.Mutex // also guards its transactions
	held  map[string]bool
	marks []string
}

func (s *txStore) free(key string) error {
	switch {
	case s.flaw == holdsNothing, !s.held[key] && (s.flaw != holdsEveryKey || len(s.held) == 0):
		return nil
	case s.flaw == heldIsUnmarked:
		return onceward.ErrInProgress
	}
	return onceward.NotDone(onceward.ErrInProgress)
}

func (s *txStore) Swap(ctx context.Context, old uint64, rec record) (record, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if err := s.free(rec.Key); err != nil {
		return absent, err
	}
	return s.Store.Swap(ctx, old, rec)
}

func (s *txStore) Delete(ctx context.Context, name, key string, version uint64) (bool, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if err := s.free(key); err != nil {
		return false, err
	}
	return s.Store.Delete(ctx, name, key, version)
}

func (s *txStore) SwapTx(ctx context.Context, old uint64, rec record) (record, onceward.Tx, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if err := s.free(rec.Key); err != nil {
		return absent, nil, err
	}
	stored, err := s.Get(ctx, rec.Name, rec.Key)
	if err != nil || stored.Version != old && s.flaw != ignoresTheVersion {
		return stored, nil, err
	}
	s.held[rec.Key] = true
	return rec, &memTx{txStore: s, begun: ctx, old: old, claim: rec}, nil
}

type memTx struct {
	*txStore
	begun   context.Context
	old     uint64
	claim   record
	pending []string
	ended   bool
}

var errEnded = errors.New("the transaction has ended")

func (tx *memTx) Exclusive() bool { return false }

func (tx *memTx) write(mark string) error {
	tx.mu.Lock()
	defer tx.mu.Unlock()
	switch {
	case tx.flaw == writesAtOnce, tx.ended && tx.flaw == writesLate:
		tx.marks = append(tx.marks, mark)
	case tx.ended:
		return errEnded
	default:
		tx.pending = append(tx.pending, mark)
	}
	return nil
}

func (tx *memTx) Undo(context.Context) error {
	tx.mu.Lock()
	defer tx.mu.Unlock()
	if tx.flaw != undoesNothing {
		tx.pending = nil
	}
	return nil
}

func (tx *memTx) Commit(ctx context.Context, rec record) error {
	tx.mu.Lock()
	defer tx.mu.Unlock()
	switch {
	case tx.ended && tx.flaw != commitsAfterRollback, tx.flaw == diesWithItsContext && tx.begun.Err() != nil:
		return errEnded
	case tx.flaw == commitsTheClaim:
		rec = tx.claim
	}
	tx.ended, tx.marks = true, append(tx.marks, tx.pending...)
	delete(tx.held, rec.Key)
	_, err := tx.Store.Swap(ctx, tx.old, rec)
	return err
}

func (tx *memTx) Rollback() error {
	tx.mu.Lock()
	defer tx.mu.Unlock()
	switch tx.flaw {
	case rollbackKeepsWrites:
		tx.marks = append(tx.marks, tx.pending...)
	case rollbackDeletes:
		stored, _ := tx.Get(context.Background(), tx.claim.Name, tx.claim.Key)
		_, _ = tx.Store.Delete(context.Background(), stored.Name, stored.Key, stored.Version)
	}
	if !tx.ended {
		delete(tx.held, tx.claim.Key)
	}
	tx.ended = true
	return nil
}

func TestStoreThatIgnoresTheIsolationLevelIsRefused(t *testing.T) {
	s := &txStore{Store: memstore.New(), held: map[string]bool{}}
	g, err := onceward.New(s, onceward.Logger(nil))
	if err != nil {
		t.Fatal(err)
	}
	_, err = g.Begin(t.Context(), "op", "k", onceward.Isolation(sql.LevelSerializable))
	if err == nil || !strings.Contains(err.Error(), "isolation") || len(s.held) != 0 {
		t.Errorf("got %v, with %d keys held", err, len(s.held))
	}
}
