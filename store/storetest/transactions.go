package storetest

import (
	"context"
	"crypto/rand"
	"errors"
	"strconv"
	"testing"
	"time"

	"github.com/onceward/onceward"
)

// Work stands for what a user's work does in a transaction, to a table of its own.
// A mark is up to 32 ASCII letters and digits, and is written only once.
type Work struct {
	// Write stores a mark through the transaction of the call that ctx belongs to.
	Write func(ctx context.Context, mark string) error
	// Written reports whether a mark has been committed.
	Written func(ctx context.Context, mark string) (bool, error)
}

// RunTx is [Run] for the further rules of [onceward.TxStore] and [onceward.Tx]. The
// store must have room for two open transactions, unless they are exclusive.
func RunTx(t *testing.T, store onceward.TxStore, work Work) {
	t.Helper()
	for _, r := range txRules {
		t.Run(r.name, func(t *testing.T) {
			if err := r.verifyWith(t.Context(), store, work); err != nil {
				t.Error(err)
			}
		})
	}
}

var txRules = []rule{
	{"Commit", checkCommit, "a transaction outlives the context of its SwapTx, shows nothing while it is open, and commits the record given to Commit"},
	{"Rollback", checkRollback, "Rollback leaves the key as it was and free, and no Commit succeeds after it"},
	{"LostSwapTx", checkLostSwapTx, "SwapTx acts only on the live version, and one that loses returns the stored record and no transaction"},
	{"ExpiredClaim", checkExpiredClaim, "a record past its TTL is absent to SwapTx"},
	{"HeldKey", checkHeldKey, "a write to a key that a transaction holds fails promptly, with ErrInProgress marked NotDone"},
	{"AtomicSwapTx", checkAtomicSwapTx, "SwapTx is atomic: of concurrent claims of one key, one commits"},
	{"OtherKeys", checkOtherKeys, "a transaction that is not Exclusive keeps no write to another key waiting"},
	{"RollbackAtAnyTime", checkRollbackAtAnyTime, "Rollback may be called at any time from any goroutine, and undoes no Commit that succeeded"},
	{"WorkCommits", checkWorkCommits, "the work's writes commit with the record, and not before"},
	{"WorkRollsBack", checkWorkRollsBack, "Rollback takes the work's writes with it"},
	{"Undo", checkUndo, "Undo rolls back what the work wrote, and keeps the claim"},
	{"LateWork", checkLateWork, "nothing that the work writes after its transaction has ended commits"},
}

// promptly is far more than a sound store needs, even on a busy machine.
const promptly = 30 * time.Second

func (p *probe) swapTx(ctx context.Context, old uint64, rec record) (record, onceward.Tx, error) {
	ctx, cancel := context.WithTimeout(ctx, promptly)
	defer cancel()
	stored, tx, err := p.store.(onceward.TxStore).SwapTx(ctx, old, rec)
	if tx != nil {
		context.AfterFunc(p.ctx, func() { _ = tx.Rollback() }) // so that a failed check holds up no other
	}
	return stored, tx, err
}

// hold is a SwapTx that must take effect.
func (p *probe) hold(old uint64, rec record) onceward.Tx {
	stored, tx, err := p.swapTx(p.ctx, old, rec)
	if err != nil || tx == nil {
		p.failf("SwapTx from the live version %#x gave no transaction, but %s and the error %v", old, describe(stored), err)
	}
	p.want("a SwapTx that took effect", stored, rec)
	return tx
}

func (p *probe) must(what string, err error) {
	if err != nil {
		p.failf("%s failed: %w", what, err)
	}
}

// onNewAndOld checks a key that is absent, and then one that has a record.
func (p *probe) onNewAndOld(check func(before, claim record)) {
	check(absent, p.fresh("new"))
	before := p.write(0, p.fresh("old"))
	check(before, revise(before))
}

func checkCommit(p *probe) {
	p.onNewAndOld(func(before, claim record) {
		claim.Unfinished = true
		tx := p.hold(before.Version, claim)
		p.want("Get during a transaction", p.get(claim), before)
		done := withTTL(p.fresh(claim.Key), time.Hour)
		p.must("Commit", tx.Commit(p.ctx, done))
		p.want("Get after Commit", p.get(claim), done)
		p.write(done.Version, revise(done))
	})
}

func checkRollback(p *probe) {
	p.onNewAndOld(func(before, claim record) {
		tx := p.hold(before.Version, claim)
		p.must("Rollback", tx.Rollback())
		if tx.Commit(p.ctx, revise(claim)) == nil {
			p.failf("Commit succeeded after Rollback")
		}
		p.want("Get after Rollback", p.get(claim), before)
		p.write(before.Version, revise(claim))
	})
}

func checkLostSwapTx(p *probe) {
	live := p.write(0, p.fresh("live"))
	lose := func(old uint64, rec, want record) {
		stored, tx, err := p.swapTx(p.ctx, old, rec)
		if tx != nil || err != nil {
			p.failf("SwapTx from the stale version %#x gave a transaction, or the error %v", old, err)
		}
		p.want("a SwapTx that lost", stored, want)
	}
	lose(0, revise(live), live)
	lose(revise(live).Version, revise(live), live)
	lose(live.Version, p.fresh("absent"), absent)
	p.write(live.Version, revise(live))
}

func checkExpiredClaim(p *probe) {
	p.swap(0, withTTL(p.fresh("k"), time.Millisecond))
	time.Sleep(time.Millisecond + clockSlack)
	tx, done := p.hold(0, p.fresh("k")), p.fresh("k")
	p.must("Commit", tx.Commit(p.ctx, done))
	p.want("Get after Commit", p.get(done), done)
}

func checkHeldKey(p *probe) {
	p.onNewAndOld(func(before, claim record) {
		tx := p.hold(before.Version, claim)
		p.wantHeld(before.Version, claim)
		p.must("Commit", tx.Commit(p.ctx, revise(claim)))
	})
}

func (p *probe) wantHeld(old uint64, rec record) {
	ctx, cancel := context.WithTimeout(p.ctx, promptly)
	defer cancel()
	want := func(what string, err error) {
		// Under an ended context, only an error marked NotDone leaves a key absent.
		ended, end := context.WithCancel(ctx)
		end()
		if !errors.Is(err, onceward.ErrInProgress) || ctx.Err() != nil || onceward.Classify(ended, err) != onceward.StateAbsent {
			p.failf("%s of a held key gave the error %v", what, err)
		}
	}
	_, err := p.store.Swap(ctx, old, revise(rec))
	want("Swap", err)
	_, _, err = p.swapTx(ctx, old, revise(rec))
	want("SwapTx", err)
	if old != 0 {
		_, err = p.store.Delete(ctx, rec.Name, rec.Key, old)
		want("Delete", err)
	}
}

func checkAtomicSwapTx(p *probe) {
	for round := range rounds {
		committed := make(chan record, contenders)
		p.together(contenders, func(int) {
			claim := p.fresh(strconv.Itoa(round))
			_, tx, err := p.swapTx(p.ctx, 0, claim)
			if !errors.Is(err, onceward.ErrInProgress) {
				p.must("SwapTx", err)
			}
			if tx != nil {
				time.Sleep(time.Millisecond)
				done := revise(claim)
				p.must("Commit", tx.Commit(p.ctx, done))
				committed <- done
			}
		})
		if len(committed) != 1 {
			p.failf("%d of %d concurrent transactions on one key committed, want 1", len(committed), contenders)
		}
		winner := <-committed
		p.want("Get after concurrent transactions", p.get(winner), winner)
	}
}

func checkOtherKeys(p *probe) {
	tx := p.hold(0, p.fresh("held"))
	if !tx.Exclusive() {
		p.must("Commit of another key", p.hold(0, p.fresh("other")).Commit(p.ctx, p.fresh("other")))
		p.write(0, p.fresh("plain"))
	}
	p.must("Commit", tx.Commit(p.ctx, p.fresh("held")))
}

func checkRollbackAtAnyTime(p *probe) {
	for round := range rounds {
		done := p.fresh(strconv.Itoa(round))
		tx := p.hold(0, revise(done))
		var err error
		p.together(3, func(i int) {
			if i == round%3 {
				err = tx.Commit(p.ctx, done)
			} else {
				_ = tx.Rollback()
			}
		})
		_ = tx.Rollback()
		if got := p.get(done); err == nil || got.Version != 0 {
			p.want("Get after a Commit that raced with Rollback", got, done)
		}
	}
}

// begin claims a key through a Guard, which is how work reaches its transaction.
func (p *probe) begin(key string) *onceward.Call {
	g, err := onceward.New(p.store, onceward.Lease(time.Hour), onceward.StoreTimeout(promptly), onceward.Logger(nil))
	p.must("New", err)
	call, err := g.Begin(p.ctx, p.name, key, onceward.InTx())
	p.must("Begin", err)
	context.AfterFunc(p.ctx, call.Release)
	return call
}

func (p *probe) mark(call *onceward.Call) string {
	mark := rand.Text()
	p.must("the work's write", p.work.Write(call.Context(), mark))
	return mark
}

func (p *probe) wantMark(when, mark string, want bool) {
	got, err := p.work.Written(p.ctx, mark)
	p.must("Written", err)
	if got != want {
		p.failf("%s, Written reported %t of the work's write, want %t", when, got, want)
	}
}

func checkWorkCommits(p *probe) {
	call := p.begin("k")
	mark := p.mark(call)
	p.wantMark("before Commit", mark, false)
	p.must("Commit", call.Complete(nil))
	p.wantMark("after Commit", mark, true)
}

func checkWorkRollsBack(p *probe) {
	call := p.begin("k")
	mark := p.mark(call)
	call.Release()
	p.must("Commit of the next transaction", p.begin("k").Complete(nil))
	p.wantMark("after Rollback", mark, false)
}

func checkUndo(p *probe) {
	call := p.begin("k")
	var undone []string
	for range 2 {
		undone = append(undone, p.mark(call))
		p.must("Undo", call.Tx().Undo(p.ctx))
	}
	p.wantHeld(0, p.fresh("k"))
	p.must("Commit after Undo", call.Complete(nil))
	for _, mark := range undone {
		p.wantMark("after Undo and Commit", mark, false)
	}
	if p.get(p.fresh("k")).Version == 0 {
		p.failf("no record was committed after Undo")
	}
}

// checkLateWork writes while the next transaction, which may have the same connection, is open.
func checkLateWork(p *probe) {
	for key, end := range map[string]func(*onceward.Call){
		"Commit":   func(call *onceward.Call) { p.must("Commit", call.Complete(nil)) },
		"Rollback": (*onceward.Call).Release,
	} {
		call, marks := p.begin(key), []string{rand.Text(), rand.Text()}
		late := context.WithoutCancel(call.Context())
		end(call)
		_ = p.work.Write(late, marks[0])
		next := p.begin("after " + key)
		_ = p.work.Write(late, marks[1])
		p.must("Commit of the next transaction", next.Complete(nil))
		for _, mark := range marks {
			p.wantMark("when written after "+key, mark, false)
		}
	}
}
