package onceward

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strconv"
	"sync"
	"time"

	"github.com/onceward/onceward/internal/backoff"
)

const (
	// A key is asked about again after a quarter of its age, within these bounds.
	soonestAsk, latestAsk = time.Second, 5 * time.Minute

	concurrentAsks = 8
	askTimeout     = 30 * time.Second

	// turnName is that of the records by which replicas take turns. No listing shows them.
	turnName = "onceward.turn"
)

// KeepReconciling asks fn about each key of this name that is in doubt, and stores its verdicts,
// so that doubt clears with no retry. It runs until ctx ends or the Guard shuts down, and
// returns that reason. Run it on every replica: they take turns at each key.
//
// fn is as for [Reconcile], and has 30 seconds to answer. Where it cannot tell, it is asked
// again after a quarter of the key's age, but between a second and five minutes. After
// [DidNotHappen] nothing runs until the call is made again. Of the options, only [Encoding]
// counts, which is needed for results that are not JSON or [Encoded].
func (g *Guard) KeepReconciling(ctx context.Context, name string, fn func(ctx context.Context, doubted Entry) (Verdict, error), opts ...CallOption) error {
	if err := (id{name, "-"}).check(); err != nil {
		return err
	}
	if fn == nil {
		return errNilFunc(name)
	}
	r := reconciling{guard: g, name: name, fn: fn, codec: g.newCall(name, "", settings{}, opts).settings.codec}
	for !g.isClosing() {
		listing, err := r.pass(ctx)
		if err != nil && ctx.Err() == nil && !errors.Is(err, ErrShutdown) {
			g.Logger().WarnContext(ctx, "onceward: doubt could not be reconciled, and will be tried again", "name", name, "error", err)
		}
		if !backoff.Sleep(ctx, max(soonestAsk, 10*listing)) {
			return ctx.Err()
		}
	}
	return ErrShutdown
}

type reconciling struct {
	guard *Guard
	name  string
	fn    reconciler
	codec Codec                // or nil
	due   map[uint64]time.Time // when to ask about each version; it saves a write for each key in each pass
}

// pass asks about the keys that are due. It returns the time that it spent on listing them,
// and the first error.
func (r *reconciling) pass(ctx context.Context) (listing time.Duration, err error) {
	var (
		asking   sync.WaitGroup
		room     = make(chan struct{}, concurrentAsks)
		failures = make(chan error, 1)
		due      = map[uint64]time.Time{}
		began    = time.Now()
		waited   time.Duration
	)
	for e, listErr := range r.guard.List(ctx, Query{Name: r.name, Unfinished: true}) {
		err = listErr
		if e.State != StateInDoubt {
			continue
		}
		now := time.Now()
		due[e.Version] = r.due[e.Version]
		if now.Before(due[e.Version]) {
			continue
		}
		rest := min(max(e.Age/4, soonestAsk), latestAsk)
		room <- struct{}{}
		due[e.Version], waited = time.Now().Add(rest), waited+time.Since(now)
		asking.Go(func() {
			defer func() { <-room }()
			if err := r.settle(ctx, e, rest); err != nil {
				select {
				case failures <- fmt.Errorf("key %q: %w", e.Key, err):
				default:
				}
			}
		})
	}
	listing, r.due = time.Since(began)-waited, due
	asking.Wait()
	close(failures)
	return listing, cmp.Or(err, <-failures)
}

// settle takes no claim, so an operator's view of the key stays good until there is a verdict.
// If a call takes the key over meanwhile, the verdict is dropped.
func (r *reconciling) settle(ctx context.Context, listed Entry, rest time.Duration) error {
	g, token := r.guard, newVersion()
	if !g.enter(token, false) {
		return ErrShutdown
	}
	defer g.leave(token)
	if won, err := g.takeTurn(ctx, listed.Version, rest); !won {
		return err
	}
	i := id{listed.Name, listed.Key}
	if _, err := g.late.flush(ctx, i); err != nil { // this process may know the outcome
		return storeFault(err)
	}
	rec, err := g.store.get(ctx, i)
	if err != nil {
		return storeFault(err)
	}
	rec.Name, rec.Key = i.name, i.key
	env, state, _ := inspect(rec)
	if state != StateInDoubt || (env.kind == kindRunning && g.isActive(env.owner)) {
		return nil
	}
	doubted := g.newEntry(rec)
	verdict, err := r.ask(ctx, doubted, env.memo)
	if err != nil || !verdict.known {
		return err
	}
	if verdict.happened { // a result that cannot be stored would leave an entry at every turn
		if _, err := verdict.outcome(doubted.encoder()); err != nil {
			return err
		}
	}
	err = g.trail().Do(ctx, verdictEntry(doubted, verdict, "in the background"), func() error { return g.Resolve(ctx, doubted, verdict) })
	if errors.Is(err, ErrChanged) {
		return nil
	}
	return err
}

// takeTurn reports whether this replica is the one to ask about a version, for a while.
func (g *Guard) takeTurn(ctx context.Context, version uint64, d time.Duration) (won bool, err error) {
	env := envelope{kind: kindReleased}
	turn := Record{Name: turnName, Key: strconv.FormatUint(version, 16), Version: newVersion(), Data: env.encode(), TTL: d - d/10}
	stored, err := g.store.swap(ctx, 0, turn)
	if err != nil {
		return false, storeFault(err)
	}
	return stored.Version == turn.Version, nil
}

// ask gives the function a call that has ended, from which it can get the provider key.
func (r *reconciling) ask(ctx context.Context, doubted Entry, memo []byte) (v Verdict, err error) {
	c := &Call{guard: r.guard, id: id{doubted.Name, doubted.Key}, attempt: doubted.Attempt}
	if c.settings.stableKey, _, err = r.guard.openMemo(c.id, memo); err != nil {
		return v, err
	}
	ctx, cancel := context.WithTimeout(ctx, askTimeout)
	defer cancel()
	c.work = workContext{ctx, c}
	c.ended.Store(true)
	defer func() {
		if p := recover(); p != nil {
			err = fmt.Errorf("the reconcile function panicked: %v", p)
		}
	}()
	v, err = r.fn(c.Context(), doubted)
	if err != nil || !v.happened || r.codec == nil {
		return v, err
	}
	end, err := v.outcome(r.codec.Marshal)
	if end.kind == kindResult {
		v.result = Encoded(end.result)
	}
	return v, err
}
