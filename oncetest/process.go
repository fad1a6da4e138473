package oncetest

// A goroutine cannot be killed, and one that is given an error goes on to handle it, which a
// dead process would not. So after a crash, each goroutine blocks when it next comes to the
// store or is about to start some work, until the test is over.

import (
	"context"
	"errors"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/onceward/onceward"
	"github.com/onceward/onceward/internal/database"
	"github.com/onceward/onceward/internal/eventtable"
	"github.com/onceward/onceward/internal/inside"
)

const (
	// lease is too long for a renewal to come between the points, or for a busy machine to lose it.
	lease = time.Hour
	// workGrace bounds the wait for work that is under way at a crash. It may be waiting for a goroutine that is blocked.
	workGrace = 2 * time.Second
)

var errCrashed = onceward.NotDone(errors.New("oncetest: this process has crashed"))

// A process is one call of the function that was given to Run, and the interceptor of its store.
type process struct {
	crash  *Crash
	store  onceward.Store // not intercepted
	guard  *onceward.Guard
	cancel context.CancelFunc

	crashed   chan struct{}  // closed under mu
	exited    chan struct{}  // closed under mu, once the function is over. No point comes after that
	returned  bool           // set before exited is closed
	dismissed chan struct{}  // closed once the test is over
	inStore   sync.WaitGroup // the operations under way; added to under mu, before a crash

	mu     sync.Mutex // owns the rest
	txs    []onceward.Tx
	claims []onceward.Record
	works  []*work
}

func newProcess(c *Crash, store onceward.Store, opts []onceward.Option) (p *process, err error) {
	if store == nil {
		return nil, errors.New("the store is nil")
	}
	p = &process{crash: c, store: store, crashed: make(chan struct{}), exited: make(chan struct{}), dismissed: make(chan struct{})}
	opts = slices.Concat([]onceward.Option{onceward.Logger(nil), onceward.StoreTimeout(patience)}, opts, []onceward.Option{onceward.Lease(lease)})
	p.guard, err = onceward.New(intercept(store, p), opts...)
	return p, err
}

func (p *process) start(fn func(context.Context)) {
	var ctx context.Context
	ctx, p.cancel = context.WithCancel(context.Background())
	go func() {
		defer func() {
			p.mu.Lock()
			defer p.mu.Unlock()
			close(p.exited)
		}()
		fn(ctx)
		p.returned = true
	}()
}

func (p *process) read(ctx context.Context, do func() error) error {
	return p.operate(ctx, nil, do)
}

func (p *process) write(ctx context.Context, w write, do func() error) error {
	if w.handsOver {
		workOf(ctx).excuse()
	}
	return p.operate(ctx, &w, do)
}

// operate lets a read through, or a write with a point on either side.
func (p *process) operate(ctx context.Context, w *write, do func() error) error {
	name, alive := p.enter(w)
	if !alive {
		return p.block(ctx)
	}
	err := do()
	if !p.leave(name) {
		return p.block(ctx)
	}
	return err
}

// enter returns the name of a write that has points.
func (p *process) enter(w *write) (name string, alive bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if w != nil && p.running() {
		name = p.crash.add(w.name)
		p.pass(before(name))
	}
	if isClosed(p.crashed) {
		return "", false
	}
	if w != nil && w.claim != nil {
		p.claims = append(p.claims, *w.claim)
	}
	p.inStore.Add(1)
	return name, true
}

func (p *process) leave(name string) (alive bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.inStore.Done()
	if name != "" && p.running() {
		p.pass(after(name))
	}
	return !isClosed(p.crashed)
}

func (p *process) running() bool { return !isClosed(p.crashed) && !isClosed(p.exited) }

func (p *process) pass(point string) {
	if p.crash.due(point) {
		close(p.crashed)
	}
}

func (p *process) block(ctx context.Context) error {
	workOf(ctx).excuse()
	<-p.dismissed
	return errCrashed
}

func (p *process) opened(tx onceward.Tx) {
	p.mu.Lock()
	p.txs = append(p.txs, tx)
	late := isClosed(p.crashed)
	p.mu.Unlock()
	if late {
		_ = tx.Rollback() // it is never committed, whatever this returns
	}
}

// A work is that of a call, or an attempt of an event.
type work struct {
	ctx     context.Context // ends with it
	cancel  context.CancelFunc
	outer   *work
	excused atomic.Bool // it has no further effect, so a restart need not wait for it
}

type workKey struct{}

func workOf(ctx context.Context) *work {
	w, _ := ctx.Value(workKey{}).(*work)
	return w
}

func (w *work) excuse() {
	for ; w != nil; w = w.outer {
		w.excused.Store(true)
	}
}

func (w *work) underWay() bool { return w.ctx.Err() == nil && !w.excused.Load() }

func (p *process) watch(ctx context.Context) context.Context {
	w := &work{outer: workOf(ctx)}
	w.ctx, w.cancel = context.WithCancel(context.WithValue(ctx, workKey{}, w))
	p.mu.Lock()
	p.works = append(p.works, w)
	late := isClosed(p.crashed)
	p.mu.Unlock()
	if late {
		_ = p.block(w.ctx)
		w.cancel()
	}
	return w.ctx
}

// clearUp leaves the store as it would be one lease after the crash.
func (p *process) clearUp(ctx context.Context) error {
	p.mu.Lock()
	txs, claims, works := slices.Clone(p.txs), slices.Clone(p.claims), slices.Clone(p.works)
	p.mu.Unlock()
	for _, tx := range txs { // first, since other operations may be waiting for their locks
		_ = tx.Rollback() // most have ended already
	}
	p.inStore.Wait()
	for began := time.Now(); slices.ContainsFunc(works, (*work).underWay) && time.Since(began) < workGrace; {
		time.Sleep(time.Millisecond)
	}
	for _, claim := range claims {
		if err := endLease(ctx, p.store, claim); err != nil {
			return err
		}
	}
	if db := database.Of(p.store); db != nil {
		return eventtable.EndLeases(ctx, db)
	}
	return nil
}

// endLease makes a claim lapse, if it is still the stored record.
func endLease(ctx context.Context, store onceward.Store, claim onceward.Record) error {
	stored, err := store.Get(ctx, claim.Name, claim.Key)
	if err != nil || stored.Version != claim.Version {
		return err
	}
	lapsed := claim
	var length time.Duration
	lapsed.Data, length = inside.EndLease(claim.Data)
	lapsed.Version = max(^claim.Version, 1)
	if claim.TTL > 0 {
		lapsed.TTL = max(claim.TTL-length, time.Millisecond)
	}
	stored, err = store.Swap(ctx, claim.Version, lapsed)
	// Even a lease of no length lasts until the store's clock has moved.
	for err == nil && stored.Version == lapsed.Version && stored.Age == 0 {
		time.Sleep(time.Millisecond)
		stored, err = store.Get(ctx, claim.Name, claim.Key)
	}
	return err
}

// dismiss lets the goroutines of the process end, and reports whether its function has.
func (p *process) dismiss() (exited bool) {
	p.cancel()
	if isClosed(p.crashed) {
		p.mu.Lock()
		for _, w := range p.works { // such as a request's, which is detached from the process's context
			w.cancel()
		}
		p.mu.Unlock()
	}
	close(p.dismissed)
	select {
	case <-p.exited:
		exited = true
	case <-time.After(patience):
	}
	if isClosed(p.crashed) {
		ended, cancel := context.WithCancel(context.Background())
		cancel()
		_ = p.guard.Shutdown(ended) // it gives up the outcomes that it could not record
	}
	return exited
}
