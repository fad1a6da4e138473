// The race detector makes SQLite eight times slower, so scripts/test runs this file without it.

//go:build !race

package flow_test

import (
	"context"
	"errors"
	"fmt"
	"hash/crc32"
	"maps"
	"math/rand/v2"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/onceward/onceward"
	"github.com/onceward/onceward/flow"
	"github.com/onceward/onceward/oncetest"
	"github.com/onceward/onceward/store/sqlitestore"
	"github.com/onceward/onceward/store/sqlstore"
)

// Each seed makes a flow, which is crashed before and after every write to the store. A
// share of the restarts are then crashed too. The points are the subtests' names.
func TestSimulation(t *testing.T) {
	seeds, oneSecondCrashIn := 12, uint32(64)
	if testing.Short() {
		seeds, oneSecondCrashIn = 2, 128
	}
	for seed := range seeds {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			t.Parallel()
			p, depth := newProgram(seed), strings.Count(t.Name(), "/")
			t.Logf("%+v", p)
			oncetest.EachCrashTwice(t, func(t *testing.T, crash *oncetest.Crash) {
				if strings.Count(t.Name(), "/") == depth+2 && crc32.ChecksumIEEE([]byte(t.Name()))%oneSecondCrashIn != 0 {
					t.SkipNow()
				}
				newWorld(t, p).simulate(t, crash)
			})
		})
	}
}

// A safeguard is what makes an effect happen once.
type safeguard string

const (
	byReconciling safeguard = "reconcile"
	byTransaction safeguard = "transaction"
	byProviderKey safeguard = "provider key"
)

// A mishap comes on an action's first try, except that a refusal comes on each.
type mishap string

const (
	noMishap      mishap = ""
	outage        mishap = "outage"
	timeoutBefore mishap = "timeout before the effect"
	timeoutAfter  mishap = "timeout after the effect"
	refusal       mishap = "refusal"
)

// An action is a step or an undo.
type action struct {
	name   string // empty for an undo that is left out
	by     safeguard
	mishap mishap
}

// An ending is what the function does once it has made program.decidesAfter steps.
type ending string

const (
	abortsAtFirst ending = "aborts only the first time"
	finishes      ending = "finishes"
	aborts        ending = "aborts"
	abortsLater   ending = "aborts except the first time"
)

// shortTTL passes between a crash and its restart.
const shortTTL = time.Millisecond

type program struct {
	steps, undos    []action
	ending          ending
	decidesAfter    int
	ignoresRefusals bool
	ttl             time.Duration
	started         bool // by Start, and not Run
}

// newProgram goes through each pair of an ending and a TTL in twelve seeds.
func newProgram(seed int) program {
	r := rand.New(rand.NewPCG(uint64(seed), 1))
	p := program{
		ending:          []ending{abortsAtFirst, finishes, aborts, abortsLater}[seed%4],
		ttl:             []time.Duration{0, shortTTL, time.Hour}[seed%3],
		ignoresRefusals: r.IntN(2) == 0,
		started:         r.IntN(3) == 0,
	}
	if p.ending == abortsAtFirst || p.ending == abortsLater { // a refusal would abort it before it could change its mind
		p.ignoresRefusals = true
	}
	newAction := func(name string, mishaps ...mishap) action {
		a := action{name: name, by: []safeguard{byReconciling, byReconciling, byTransaction, byProviderKey}[r.IntN(4)]}
		if r.IntN(3) == 0 {
			a.mishap = mishaps[r.IntN(len(mishaps))]
		}
		return a
	}
	p.steps, p.undos = []action{newAction("a", outage, timeoutBefore, timeoutAfter)}, []action{newAction("-a", outage, timeoutAfter)}
	for _, name := range []string{"b", "c", "d"}[:1+r.IntN(3)] {
		undo := newAction("-"+name, outage, timeoutBefore, timeoutAfter)
		if r.IntN(5) == 0 {
			undo = action{}
		}
		p.steps, p.undos = append(p.steps, newAction(name, refusal, refusal, outage, timeoutBefore, timeoutAfter)), append(p.undos, undo)
	}
	if seed == 0 { // so that even a short run has an undo take effect before the function can change its mind
		for i := range p.undos {
			p.undos[i].mishap = noMishap
		}
	}
	p.decidesAfter = len(p.steps)
	if p.ending != abortsLater { // to stop short of a recorded step would be a change of code
		p.decidesAfter -= r.IntN(2)
	}
	return p
}

// A history is a state that the flow may end in, and its effects in their order.
type history struct {
	state   flow.State
	effects string
}

// histories returns the ways in which the program may end.
func (p program) histories() (all []history) {
	var done, undos []string
	undone := func() history { return history{flow.StateUndone, strings.Join(slices.Concat(done, undos), " ")} }
	for i, step := range p.steps {
		switch {
		case step.mishap == refusal && !p.ignoresRefusals:
			return append(all, undone())
		case step.mishap != refusal:
			done = append(done, step.name)
			if undo := p.undos[i].name; undo != "" {
				undos = slices.Insert(undos, 0, undo)
			}
		}
		if i+1 == p.decidesAfter && p.ending != finishes {
			all = append(all, undone())
			if p.ending == aborts {
				return all
			}
		}
	}
	return append(all, history{flow.StateDone, strings.Join(done, " ")})
}

// A world is what outlasts a program's crashes.
type world struct {
	program
	store *sqlitestore.Store

	mu           sync.Mutex     // owns the rest
	clock        int            // orders the effects
	effects      map[int]string // by the clock; those of transactions are in a table
	providerKeys map[string]bool
	visits       map[string]int
}

func newWorld(t *testing.T, p program) *world {
	store, err := sqlitestore.Open(t.Context(), filepath.Join(t.TempDir(), "app.db"))
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { store.Close() })
	if _, err := store.DB().ExecContext(t.Context(), `CREATE TABLE effects (clock INTEGER, name TEXT)`); err != nil {
		t.Fatal(err)
	}
	return &world{program: p, store: store, effects: map[int]string{}, providerKeys: map[string]bool{}, visits: map[string]int{}}
}

func (w *world) simulate(t *testing.T, crash *oncetest.Crash) {
	entry, err := oncetest.Run(crash, w.store, w.process)
	if err != nil {
		t.Fatal(err)
	}
	effects, err := w.allEffects(t.Context())
	if err != nil {
		t.Fatal(err)
	}
	forgotten := w.ttl == shortTTL && entry.State == flow.StateAbsent
	if !slices.ContainsFunc(w.histories(), func(h history) bool { return h.effects == effects && (h.state == entry.State || forgotten) }) {
		t.Errorf("the flow is %s with the effects %q, want one of %q", entry.State, effects, w.histories())
	}
	records, _, err := w.store.List(t.Context(), onceward.Query{}, "")
	if err != nil {
		t.Fatal(err)
	}
	for _, rec := range records {
		if rec.Unfinished || (w.ttl > 0 && rec.TTL == 0) {
			t.Errorf("the record %q is left with a TTL of %v; unfinished: %v", rec.Key, rec.TTL, rec.Unfinished)
		}
	}
}

// process submits the flow only if it was never stored, so that no caller helps it to its end.
func (w *world) process(ctx context.Context, g *onceward.Guard) (flow.Entry, error) {
	if w.ttl == shortTTL && w.visited("the function") {
		time.Sleep(3 * shortTTL)
	}
	f, err := flow.Open(ctx, g, "checkout", w.function, flow.TTL(w.ttl), flow.Backoff(time.Millisecond, time.Millisecond))
	if err != nil {
		return flow.Entry{}, err
	}
	defer f.Close()
	err = f.Drain(ctx)
	switch {
	case err != nil, w.visited("the function"):
	case w.started:
		err = f.Start(ctx, "order", "")
	default:
		if _, err = f.Run(ctx, "order", ""); errors.Is(err, errDeclined) {
			err = nil
		}
	}
	if err := errors.Join(err, f.Drain(ctx)); err != nil {
		return flow.Entry{}, err
	}
	return f.Get(ctx, "order")
}

func (w *world) function(ctx context.Context, _ string) (string, error) {
	w.firstVisit("the function")
	for i, step := range w.steps {
		opts := []flow.StepOption{w.option(step)}
		if undo := w.undos[i]; undo.name != "" {
			opts = append(opts, flow.Undo(func(ctx context.Context, result string) error {
				return w.act(ctx, action{"-" + result, undo.by, undo.mishap})
			}, w.option(undo)))
		}
		_, err := flow.Step(ctx, step.name, func(ctx context.Context) (string, error) { return step.name, w.act(ctx, step) }, opts...)
		if err != nil && (!w.ignoresRefusals || !errors.Is(err, errDeclined)) {
			return "", err
		}
		if i+1 == w.decidesAfter && w.wantsToAbort() {
			return "", onceward.Permanent(errDeclined)
		}
	}
	return "", nil
}

func (w *world) wantsToAbort() bool {
	if w.firstVisit("the decision") {
		return w.ending == aborts || w.ending == abortsAtFirst
	}
	return w.ending == aborts || w.ending == abortsLater
}

func (w *world) option(a action) flow.StepOption {
	switch a.by {
	case byTransaction:
		return flow.InTx()
	case byProviderKey:
		return flow.OnDoubt(onceward.Rerun)
	default:
		return flow.OnDoubt(onceward.Reconcile(func(context.Context, onceward.Entry) (onceward.Verdict, error) {
			w.mu.Lock()
			defer w.mu.Unlock()
			switch {
			case !slices.Contains(slices.Collect(maps.Values(w.effects)), a.name):
				return onceward.DidNotHappen(), nil
			case strings.HasPrefix(a.name, "-"):
				return onceward.Happened(struct{}{}), nil
			default:
				return onceward.Happened(a.name), nil
			}
		}))
	}
}

func (w *world) act(ctx context.Context, a action) error {
	first := w.firstVisit(a.name)
	var err error
	switch {
	case a.mishap == refusal:
		err = onceward.Permanent(errDeclined)
	case first && a.mishap == outage:
		err = errDown
	case first && a.mishap != noMishap:
		err = errTimeout
	}

	w.mu.Lock()
	defer w.mu.Unlock()
	w.clock++
	switch key := onceward.CallFrom(ctx).ProviderKey(); {
	case a.by == byTransaction: // it writes even when it fails, for the rollback to take back
		if _, failure := sqlstore.TxFrom(ctx).ExecContext(ctx, `INSERT INTO effects VALUES (?, ?)`, w.clock, a.name); failure != nil {
			return failure
		}
	case err != nil && a.mishap != timeoutAfter, a.by == byProviderKey && w.providerKeys[key]:
	default:
		w.effects[w.clock], w.providerKeys[key] = a.name, true
	}
	return err
}

func (w *world) firstVisit(place string) bool {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.visits[place]++
	return w.visits[place] == 1
}

func (w *world) visited(place string) bool {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.visits[place] > 0
}

func (w *world) allEffects(ctx context.Context) (string, error) {
	w.mu.Lock()
	byClock := maps.Clone(w.effects)
	w.mu.Unlock()
	rows, err := w.store.DB().QueryContext(ctx, `SELECT clock, name FROM effects`)
	if err != nil {
		return "", err
	}
	defer rows.Close()
	for rows.Next() {
		var clock int
		var name string
		if err := rows.Scan(&clock, &name); err != nil {
			return "", err
		}
		byClock[clock] = name
	}
	var names []string
	for _, clock := range slices.Sorted(maps.Keys(byClock)) {
		names = append(names, byClock[clock])
	}
	return strings.Join(names, " "), rows.Err()
}
