package flow_test

import (
	"context"
	"errors"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/onceward/onceward"
	"github.com/onceward/onceward/flow"
	"github.com/onceward/onceward/store/sqlitestore"
)

// patience bounds each wait.
const patience = 30 * time.Second

var (
	errDown     = errors.New("the provider is down")
	errDeclined = errors.New("the card was declined")
	errTimeout  = context.DeadlineExceeded
)

type function = func(context.Context, string) (string, error)

// A rig has a store, and a world in which steps have their effects.
type rig struct {
	*testing.T
	store *sqlitestore.Store
	guard *onceward.Guard

	mu      sync.Mutex
	effects []string           // under mu
	faults  map[string][]error // what each effect returns the next few times; under mu
}

func newRig(t *testing.T, opts ...onceward.Option) *rig {
	t.Parallel()
	store, err := sqlitestore.Open(t.Context(), filepath.Join(t.TempDir(), "app.db"))
	r := &rig{T: t, store: store, faults: map[string][]error{}}
	r.must(err)
	t.Cleanup(func() { r.must(store.Close()) })
	r.guard = r.replica(opts...)
	return r
}

func (r *rig) replica(opts ...onceward.Option) *onceward.Guard {
	g, err := onceward.New(r.store, append([]onceward.Option{onceward.Logger(nil)}, opts...)...)
	r.must(err)
	return g
}

func (r *rig) open(fn function, opts ...flow.Option) *flow.Flow[string, string] {
	r.Helper()
	return openAs(r, fn, opts...)
}

func openAs[In, Out any](r *rig, fn func(context.Context, In) (Out, error), opts ...flow.Option) *flow.Flow[In, Out] {
	r.Helper()
	f, err := flow.Open(r.Context(), r.guard, "checkout", fn, append([]flow.Option{flow.Backoff(2*time.Millisecond, 20*time.Millisecond)}, opts...)...)
	r.must(err)
	r.Cleanup(func() { r.must(f.Close()) })
	return f
}

func (r *rig) fail(effect string, errs ...error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.faults[effect] = errs
}

// act has an effect, unless its next fault is one that says it had none.
func (r *rig) act(effect string) (err error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if faults := r.faults[effect]; len(faults) > 0 {
		err, r.faults[effect] = faults[0], faults[1:]
	}
	if err == nil || errors.Is(err, errTimeout) {
		r.effects = append(r.effects, effect)
	}
	return err
}

// step's result is its name in capitals, and its undo's effect is "-" and that.
func (r *rig) step(ctx context.Context, name string, opts ...flow.StepOption) (string, error) {
	undo := flow.Undo(func(_ context.Context, result string) error { return r.act("-" + result) })
	return flow.Step(ctx, name, func(context.Context) (string, error) { return strings.ToUpper(name), r.act(name) }, append([]flow.StepOption{undo}, opts...)...)
}

// steps returns a function whose result joins its input and the results of these steps.
func (r *rig) steps(names ...string) function {
	return func(ctx context.Context, out string) (string, error) {
		for _, name := range names {
			result, err := r.step(ctx, name)
			if err != nil {
				return "", err
			}
			out += result
		}
		return out, nil
	}
}

func (r *rig) got() []string {
	r.mu.Lock()
	defer r.mu.Unlock()
	return slices.Clone(r.effects)
}

func (r *rig) wantEffects(want ...string) {
	r.Helper()
	if got := r.got(); !slices.Equal(got, want) {
		r.Fatalf("the effects are %q, want %q", got, want)
	}
}

func (r *rig) run(f *flow.Flow[string, string]) (string, error) {
	ctx, cancel := context.WithTimeout(r.Context(), patience)
	defer cancel()
	return f.Run(ctx, "order", "=")
}

func (r *rig) wantResult(f *flow.Flow[string, string], want string) {
	r.Helper()
	if got, err := r.run(f); got != want || err != nil {
		r.Fatalf("Run gave %q and %v, want %q", got, err, want)
	}
}

func (r *rig) wantError(f *flow.Flow[string, string], target error, text string) {
	r.Helper()
	_, err := r.run(f)
	r.wantIs(err, target, text)
}

func (r *rig) wantIs(err, target error, text string) {
	r.Helper()
	if err == nil || (target != nil && !errors.Is(err, target)) || !strings.Contains(err.Error(), text) {
		r.Fatalf("the error is %v, want %v with %q", err, target, text)
	}
}

func (r *rig) get(f *flow.Flow[string, string]) flow.Entry {
	r.Helper()
	e, err := f.Get(r.Context(), "order")
	r.must(err)
	return e
}

func (r *rig) await(f *flow.Flow[string, string], state flow.State) {
	r.Helper()
	r.eventually("the flow is "+string(state), func() bool { return r.get(f).State == state })
}

func (r *rig) records() (entries []onceward.Entry) {
	r.Helper()
	for e, err := range r.guard.List(r.Context(), onceward.Query{}) {
		r.must(err)
		entries = append(entries, e)
	}
	return entries
}

func (r *rig) eventually(what string, done func() bool) {
	r.Helper()
	for deadline := time.Now().Add(patience); !done(); time.Sleep(2 * time.Millisecond) {
		if time.Now().After(deadline) {
			r.Fatalf("still waiting until %s", what)
		}
	}
}

func (r *rig) must(err error) {
	r.Helper()
	if err != nil {
		r.Fatal(err)
	}
}
