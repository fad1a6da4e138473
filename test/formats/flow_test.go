package formats

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/onceward/onceward"
	"github.com/onceward/onceward/flow"
	"github.com/onceward/onceward/test/harness"
)

func TestFlowFormat1OpensWhole(t *testing.T) {
	openSpecimens(t, "testdata/flow1", []specimen{
		{"sqlite", writeSQLiteFlows, readSQLiteFlows},
		{"postgres", postgres.writeFlows, postgres.readFlows},
		{"mariadb", mariaDB.writeFlows, mariaDB.readFlows},
	})
}

// effectsFile has a line for each effect so far, with the provider key that it was made under.
const effectsFile = "effects.txt"

func writeSQLiteFlows(t *testing.T, dir string) {
	store := openSQLiteOutboxes(t, dir)
	(&shop{t: t, store: store, raw: store.DB()}).write(dir, func() onceward.Store { return openSQLiteOutboxes(t, dir) })
	check(t, store.Close()) // folds the write-ahead log into the file
}

func readSQLiteFlows(t *testing.T, dir string) {
	store := openSQLiteOutboxes(t, dir)
	(&shop{t: t, store: store, raw: store.DB()}).read(dir)
}

func (d database) writeFlows(t *testing.T, dir string) {
	dsn, raw := d.connect(t)
	(&shop{t: t, store: d.open(t, dsn), raw: raw}).write(dir, func() onceward.Store { return d.open(t, dsn) })
	save(t, dir, sqlFile, d.dumpRecords(t, raw)+d.dumpOutboxes(t, raw))
}

func (d database) readFlows(t *testing.T, dir string) {
	dsn, raw := d.restore(t, dir)
	(&shop{t: t, store: d.open(t, dsn), raw: raw}).read(dir)
}

// A shop has two flows in one store, with the same orders. An order's key says where it was left.
type shop struct {
	t     *testing.T
	store onceward.Store
	raw   *sql.DB
	// mended is false while the specimen is written, when some steps fail.
	mended bool

	mu      sync.Mutex
	effects []string // under mu
}

var flowNames = []string{"plain", "encrypted"}

// keptOrders have the state in which each was kept, and all that it does from start to end.
var keptOrders = []struct {
	key     string
	kept    flow.State
	effects string
}{
	{"unstarted", flow.StatePending, "reserve charge ship"},
	{"pending", flow.StatePending, "reserve charge ship"},
	{"in-doubt", flow.StateParked, "reserve charge ship"},
	{"half-undone", flow.StatePending, "reserve charge refund release"},
	{"undo-failed", flow.StateParked, "reserve charge refund release"},
	{"done", flow.StateDone, "reserve charge ship"},
	{"undone", flow.StateUndone, "reserve charge refund release"},
}

var (
	errDown    = errors.New("the provider is down")
	errNoRoute = errors.New("no route to the buyer")
	// troubles are by order and effect. Only errNoRoute outlasts the writing.
	troubles = map[string]error{
		"pending charge":      errDown,
		"in-doubt charge":     onceward.InDoubt(errors.New("no answer")),
		"half-undone ship":    onceward.PermanentCode("no-route", errNoRoute),
		"half-undone release": errDown,
		"undo-failed ship":    onceward.PermanentCode("no-route", errNoRoute),
		"undo-failed refund":  onceward.Permanent(errors.New("the account is frozen")),
		"undone ship":         onceward.PermanentCode("no-route", errNoRoute),
	}
)

func (s *shop) guard(name string, opts ...onceward.Option) *onceward.Guard {
	if name == "encrypted" {
		opts = append(opts, onceward.Encrypt(encryptionKey))
	}
	g, err := onceward.New(s.store, append(opts, onceward.Logger(nil))...)
	check(s.t, err)
	return g
}

func (s *shop) open(name string, opts ...flow.Option) *flow.Flow[event, receipt] {
	f, err := flow.Open(s.t.Context(), s.guard(name), name, func(ctx context.Context, e event) (receipt, error) {
		return s.checkout(ctx, name, e)
	}, append(opts, flow.TTL(century))...)
	check(s.t, err)
	s.t.Cleanup(func() { f.Close() })
	return f
}

func (s *shop) checkout(ctx context.Context, name string, e event) (receipt, error) {
	if e != (event{e.Order, "tea"}) {
		s.t.Errorf("the input came as %+v", e)
	}
	step := func(what string, opts ...flow.StepOption) (receipt, error) {
		return flow.Step(ctx, what, func(ctx context.Context) (receipt, error) {
			return receipt{7, what}, s.act(ctx, name, e.Order, what)
		}, opts...)
	}
	undo := func(of, what string) flow.StepOption {
		return flow.Undo(func(ctx context.Context, r receipt) error {
			if r != (receipt{7, of}) {
				s.t.Errorf("%s %s: %s was given %+v", name, e.Order, what, r)
			}
			return s.act(ctx, name, e.Order, what)
		})
	}
	if _, err := step("reserve", undo("reserve", "release")); err != nil {
		return receipt{}, err
	}
	charge, err := step("charge", undo("charge", "refund"))
	if err == nil {
		_, err = step("ship")
	}
	return charge, err
}

// act notes each try that the provider gets, as "did" or "failed".
func (s *shop) act(ctx context.Context, name, key, what string) error {
	err, verb := troubles[key+" "+what], "did"
	if s.mended && !errors.Is(err, errNoRoute) {
		err = nil
	}
	if err != nil && !errors.Is(err, onceward.ErrInDoubt) {
		verb = "failed"
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.effects = append(s.effects, fmt.Sprintln(name, key, what, onceward.CallFrom(ctx).ProviderKey(), verb))
	return err
}

func (s *shop) write(dir string, reopen func() onceward.Store) {
	const day = 24 * time.Hour
	for _, name := range flowNames {
		f := s.open(name, flow.Backoff(day, day))
		for _, o := range keptOrders[1:] {
			check(s.t, f.Start(s.t.Context(), o.key, event{o.key, "tea"}))
			harness.Eventually(s.t, o.key+" to be "+string(o.kept), func() bool {
				e, err := f.Get(s.t.Context(), o.key)
				return err == nil && e.State == o.kept && !e.Running && (e.Reason != "" || e.ExpiresIn > 0)
			})
		}
		check(s.t, f.Close())
		check(s.t, s.open(name, flow.Paused()).Start(s.t.Context(), "unstarted", event{"unstarted", "tea"}))
	}
	s.writeHandovers(reopen)
	save(s.t, dir, listingFile, s.list())
	save(s.t, dir, effectsFile, strings.Join(s.effects, ""))
}

func (s *shop) list() (listing string) {
	for _, name := range flowNames {
		f := s.open(name, flow.Paused())
		for _, o := range keptOrders {
			e, err := f.Get(s.t.Context(), o.key)
			check(s.t, err)
			listing += fmt.Sprintf("%s %q %s input=%q result=%q error=%q reason=%q attempts=%d expires=%t\n",
				name, e.Key, e.State, e.Input, e.Result, fmt.Sprint(e.Err), e.Reason, e.Attempts, e.ExpiresIn > 0)
			for _, step := range e.Steps {
				listing += fmt.Sprintf("\t%s %s result=%q undo=%s\n", step.Name, step.Record.State, step.Record.Result, step.Undo.State)
			}
		}
	}
	return listing
}

func (s *shop) read(dir string) {
	checkListing(s.t, dir, s.list())
	s.mended, s.effects = true, slices.Collect(strings.Lines(load(s.t, dir, effectsFile)))
	s.checkHandoversAreBound()
	// Whatever the date, every backoff is over.
	_, err := s.raw.ExecContext(s.t.Context(), "UPDATE "+outboxTable+" SET due = 0, not_before = 0")
	check(s.t, err)
	for _, name := range flowNames {
		s.finish(name)
	}
	s.resumeHandovers()
	s.checkEffects()
}

func (s *shop) finish(name string) {
	ctx, cancel := context.WithTimeout(s.t.Context(), harness.Patience)
	defer cancel()
	f := s.open(name, flow.Backoff(10*time.Millisecond, 100*time.Millisecond))
	if _, err := f.Run(ctx, "in-doubt", event{"in-doubt", "tea"}); !errors.Is(err, onceward.ErrInDoubt) {
		s.t.Fatalf("%s: the flow in doubt gave %v", name, err)
	}
	doubted, err := f.Get(ctx, "in-doubt")
	check(s.t, err)
	check(s.t, f.Resolve(ctx, doubted.Steps[1].Record, onceward.Happened(receipt{7, "charge"})))
	check(s.t, f.Retry(ctx, "undo-failed"))
	check(s.t, f.Drain(ctx))

	for _, o := range keptOrders {
		got, err := f.Run(ctx, o.key, event{o.key, "tea"})
		failure, _ := errors.AsType[*onceward.PermanentError](err)
		if aborted := strings.Contains(o.effects, "refund"); aborted && (!errors.Is(err, errNoRoute) || failure.Code != "no-route") ||
			!aborted && (err != nil || got != receipt{7, "charge"}) {
			s.t.Errorf("%s %s gave %+v, %v", name, o.key, got, err)
		}
		if _, err := f.Run(ctx, o.key, event{o.key, "coffee"}); !errors.Is(err, onceward.ErrMismatch) {
			s.t.Errorf("%s %s with another input gave %v", name, o.key, err)
		}
	}
}

// checkEffects wants each effect once, and one provider key for all its tries, then and now.
func (s *shop) checkEffects() {
	s.mu.Lock()
	defer s.mu.Unlock()
	did, providerKeys := map[string][]string{}, map[string]string{}
	for _, line := range s.effects {
		var name, key, what, providerKey, verb string
		_, err := fmt.Sscan(line, &name, &key, &what, &providerKey, &verb)
		check(s.t, err)
		of := name + " " + key
		if earlier, tried := providerKeys[of+what]; tried && earlier != providerKey {
			s.t.Errorf("%s %s has the provider key %s, and had %s", of, what, providerKey, earlier)
		}
		providerKeys[of+what] = providerKey
		if verb == "did" {
			did[of] = append(did[of], what)
		}
	}
	for _, name := range flowNames {
		for _, o := range keptOrders {
			if got := strings.Join(did[name+" "+o.key], " "); got != o.effects {
				s.t.Errorf("%s %s did %q, want %q", name, o.key, got, o.effects)
			}
		}
	}
}
