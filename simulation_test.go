package onceward_test

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"strconv"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/onceward/onceward"
	"github.com/onceward/onceward/store/memstore"
)

const (
	simSeeds     = 240
	simProcesses = 3
	simKeys      = 5
	simLease     = 300 * time.Millisecond
)

// A seed fixes the stream of choices, but not the scheduler or the Guard's own
// jitter: repeat a failure with -run 'Simulat/seed=N$' -count 100.
func TestSimulatedFaultsNeitherRepeatNorLoseAnAction(t *testing.T) {
	met, ran := map[string]int{}, 0
	for seed := range uint64(simSeeds) {
		t.Run(fmt.Sprint("seed=", seed), func(t *testing.T) {
			ran++
			synctest.Test(t, func(t *testing.T) {
				s := &simulation{t: t, rand: rand.New(rand.NewPCG(seed, 0)), keys: map[string]*simKey{}, met: met}
				s.faultRate, s.deaths = []float64{0.02, 0.08, 0.2}[seed%3], seed%2 == 0
				s.run()
			})
		})
	}
	for _, situation := range []string{
		"replayed", "released", "lease-lost", "record-delayed", "doubt from work", "doubt from a death", "doubt after a result",
	} {
		if ran == simSeeds && met[situation] == 0 {
			t.Errorf("no seed met %q, so the simulation has gone soft: %v", situation, met)
		}
	}
	t.Log(met)
}

type simulation struct {
	t         *testing.T
	faultRate float64 // of each kind of fault, for each request
	deaths    bool
	network   sync.WaitGroup // messages on their way

	mu   sync.Mutex
	rand *rand.Rand         // under mu
	keys map[string]*simKey // under mu
	met  map[string]int     // how often each situation arose; under mu
}

// A simKey is the truth about a key, which no Guard can see.
type simKey struct {
	effects     []string // the result of each time that the action happened
	received    []string // by callers
	uncertain   bool     // its work timed out, or failed after its context ended
	interrupted map[*simProcess]bool
	writers     map[uint64]*simProcess // by version
	landed      map[uint64]bool        // the versions that the store has held
}

func (s *simulation) note(key string, change func(*simKey)) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.keys[key] == nil {
		s.keys[key] = &simKey{interrupted: map[*simProcess]bool{}, writers: map[uint64]*simProcess{}, landed: map[uint64]bool{}}
	}
	change(s.keys[key])
}

func (s *simulation) upTo(d time.Duration) time.Duration {
	s.mu.Lock()
	defer s.mu.Unlock()
	return time.Duration(s.rand.Int64N(int64(d)))
}

func (s *simulation) chance(p float64) bool { return s.upTo(time.Second).Seconds() < p }

func (s *simulation) run() {
	store := memstore.New()
	var processes []*simProcess
	var actors sync.WaitGroup
	for range simProcesses {
		p := s.start(store)
		processes = append(processes, p)
		for range 2 {
			actors.Go(func() { s.caller(p) })
		}
		actors.Go(func() {
			time.Sleep(s.upTo(4 * simLease))
			if s.chance(0.5) {
				p.pause(s.upTo(3 * simLease))
			}
			time.Sleep(s.upTo(4 * simLease))
			if s.deaths && s.chance(0.4) {
				p.die()
			}
		})
	}
	actors.Wait()

	ctx, cancel := context.WithTimeout(s.t.Context(), time.Minute)
	defer cancel()
	for _, p := range processes {
		if err := p.guard.Shutdown(ctx); err != nil {
			s.t.Errorf("a process never finished recording: %v", err)
		}
	}
	s.network.Wait()
	time.Sleep(2 * simLease)

	auditor, err := onceward.New(store, onceward.Logger(nil))
	if err != nil {
		s.t.Fatal(err)
	}
	for key, truth := range s.keys {
		s.audit(auditor, key, truth)
	}
}

func (s *simulation) start(store onceward.Store) *simProcess {
	p := &simProcess{Store: store, sim: s}
	p.life, p.kill = context.WithCancel(s.t.Context())
	observe := func(_ context.Context, e onceward.Event) {
		s.note(e.Key, func(k *simKey) {
			s.met[string(e.Kind)]++
			if e.Kind == onceward.KindRecordLost {
				k.interrupted[p] = true
				if !p.dead() {
					s.t.Errorf("key %s: a live process lost its record: %v", e.Key, e.Err)
				}
			}
		})
	}
	var err error
	p.guard, err = onceward.New(p, onceward.Lease(simLease), onceward.StoreTimeout(simLease/2),
		onceward.Logger(nil), onceward.Observe(observe))
	if err != nil {
		s.t.Fatal(err)
	}
	return p
}

// caller wants every key done, and tries each a few times.
func (s *simulation) caller(p *simProcess) {
	for i := range simKeys {
		for try := 0; try < 3 && p.awake() && !s.call(p, strconv.Itoa(i)); try++ {
			time.Sleep(s.upTo(simLease / 2))
		}
	}
}

func (s *simulation) call(p *simProcess, key string) (succeeded bool) {
	ctx, cancel := context.WithTimeout(p.life, s.upTo(10*simLease))
	defer cancel()
	var workCtx context.Context
	result, err := onceward.Do(ctx, p.guard, "pay", key, func(ctx context.Context) (string, error) {
		workCtx = ctx
		return s.work(p, key)
	}, onceward.Wait(s.upTo(simLease)))

	s.note(key, func(k *simKey) {
		switch {
		case p.dead():
			k.interrupted[p] = true
		case err == nil:
			k.received = append(k.received, result)
		case workCtx != nil && errors.Is(err, onceward.ErrInDoubt):
			// A cause of Canceled comes from the end of the call, not from a fault.
			k.uncertain = k.uncertain || !errors.Is(context.Cause(workCtx), context.Canceled)
		}
	})
	if workCtx != nil && s.deaths && s.chance(0.4) {
		p.die() // the worst moment: the caller has its answer, and the store may not
	}
	return err == nil
}

// work ignores its context, as the worst of real work does.
func (s *simulation) work(p *simProcess, key string) (string, error) {
	time.Sleep(s.upTo(simLease / 10))
	if s.chance(0.2) {
		time.Sleep(s.upTo(2 * simLease))
	}
	if !p.awake() || s.chance(0.4) {
		return "", errors.New("declined")
	}
	timeout := s.chance(0.1)
	happens := !timeout || s.chance(0.5)
	result := fmt.Sprint("receipt ", s.upTo(time.Hour).Nanoseconds())
	s.note(key, func(k *simKey) {
		k.uncertain = k.uncertain || timeout
		if happens {
			k.effects = append(k.effects, result)
		}
	})
	if timeout {
		return "", context.DeadlineExceeded
	}
	return result, nil
}

// audit compares the store with the truth, once all is quiet.
func (s *simulation) audit(g *onceward.Guard, key string, k *simKey) {
	t := s.t
	entry, err := g.Get(t.Context(), "pay", key)
	if err != nil {
		t.Fatal(err)
	}
	if len(k.effects) > 1 {
		t.Fatalf("key %s happened %d times", key, len(k.effects))
	}
	switch entry.State {
	case onceward.StateDone:
		replay, err := onceward.Do(t.Context(), g, "pay", key, func(context.Context) (string, error) { return "a second run", nil })
		if err != nil {
			t.Errorf("key %s is done, but its replay failed: %v", key, err)
		}
		k.received = append(k.received, replay)
	case onceward.StateAbsent:
		if len(k.effects) > 0 {
			t.Errorf("key %s happened, but is free to run again", key)
		}
	case onceward.StateInDoubt:
		// Only the process that wrote the record can excuse it, by dying with this key in flight.
		switch died := k.interrupted[k.writers[entry.Version]]; {
		case died && len(k.received) > 0:
			s.met["doubt after a result"]++
		case died:
			s.met["doubt from a death"]++
		case k.uncertain && len(k.received) == 0:
			s.met["doubt from work"]++
		default:
			t.Errorf("key %s is falsely in doubt (%s); effects %q, received %q", key, entry.Reason, k.effects, k.received)
		}
	default:
		t.Errorf("key %s is left %s", key, entry.State)
	}
	for _, result := range k.received {
		if len(k.effects) == 0 || result != k.effects[0] {
			t.Errorf("key %s gave %q, but its effects are %q", key, result, k.effects)
		}
	}
}
