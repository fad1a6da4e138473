package journal_test

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"maps"
	"math/rand/v2"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/onceward/onceward"
	"github.com/onceward/onceward/journal"
	"github.com/onceward/onceward/journal/internal/crashfs"
)

var (
	crashes   = flag.Int("crashes", 10_000, "how many crashes the simulation checks")
	firstSeed = flag.Uint64("seed", 1, "the simulation's first seed")
)

func TestNoCrashLosesOrInventsAnEvent(t *testing.T) {
	total, limit := map[crashfs.Op]int{}, *crashes
	if testing.Short() {
		limit /= 10
	}
	for seed, n := *firstSeed, 0; n < limit && !t.Failed(); seed++ {
		s := simulate(t, seed, "")
		if s.violation != nil {
			t.Fatalf("-seed %d: %v", seed, s.violation)
		}
		for op, count := range s.crashes {
			total[op] += count
			n += count
		}
	}
	t.Log("crashes, by the operation that was next:", total)
	if total[crashfs.Remove] == 0 {
		t.Error("nothing was compacted")
	}
}

func TestSimulationNoticesAMissingSync(t *testing.T) {
	for _, skipped := range []crashfs.Op{crashfs.Sync, crashfs.SyncDir} {
		if s := simulate(t, 1, skipped); !errors.Is(s.violation, errLost) {
			t.Errorf("with no %s, got %v", skipped, s.violation)
		}
	}
}

var (
	errLost     = errors.New("an accepted event is lost")
	errInjected = errors.New("injected fault")
)

// A simulation runs a journal, and takes what a crash would leave before each of
// its file operations. Each of those is recovered, and some live on to crash again.
type simulation struct {
	skipped crashfs.Op

	mu        sync.Mutex // owns the rest, and each life
	random    *rand.Rand
	posted    map[string]string // every payload, accepted or not
	crashes   map[crashfs.Op]int
	violation error
}

// A life is one process on one disk.
type life struct {
	disk    *crashfs.FS
	owed    map[string]bool // accepted, and neither delivered nor discarded
	settled map[string]time.Time
	faulty  bool
	// finished were settled well before the crash, on a sound disk, and must not come again.
	finished map[string]time.Time
}

func simulate(t *testing.T, seed uint64, skipped crashfs.Op) *simulation {
	s := &simulation{skipped: skipped, random: rand.New(rand.NewPCG(seed, 1)), posted: map[string]string{}, crashes: map[crashfs.Op]int{}}
	synctest.Test(t, func(t *testing.T) { s.live(t.Context(), life{disk: crashfs.New(seed), owed: map[string]bool{}}, 0) })
	return s
}

func (s *simulation) roll(n int) int {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.random.IntN(n)
}

func (s *simulation) violate(err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.violation == nil {
		s.violation = err
	}
}

func (s *simulation) live(ctx context.Context, l life, generation int) {
	var heirs []life
	l.settled = map[string]time.Time{}
	faultEvery := []int{0, 40, 8}[s.roll(3)]
	l.faulty = faultEvery > 0
	l.disk.Before(func(op crashfs.Op) error {
		s.mu.Lock()
		defer s.mu.Unlock()
		if op != crashfs.Read { // a crash there leaves what one at the next operation does
			s.crashes[op]++
			crash := []func() *crashfs.FS{l.disk.AfterKill, l.disk.AfterPowerCut, l.disk.AfterPowerCut}[s.random.IntN(3)]
			heir := life{disk: crash(), owed: maps.Clone(l.owed)}
			if !l.faulty && generation == 0 {
				heir.finished = maps.Clone(l.settled)
				maps.DeleteFunc(heir.finished, func(_ string, at time.Time) bool { return time.Since(at) < 250*time.Millisecond })
			}
			heirs = append(heirs, heir)
		}
		switch {
		case op == s.skipped:
			return crashfs.Skip
		case l.faulty && s.random.IntN(faultEvery) == 0:
			return errInjected
		}
		return nil
	})
	j, err := s.open(ctx, l, func(id string) error {
		switch n := s.roll(10); {
		case n == 0:
			return onceward.Permanent(errors.New("never"))
		case n < 3 || strings.HasSuffix(id, "7"): // these pin their files
			return errors.New("later")
		}
		return nil
	})
	if err == nil {
		for range 40 >> generation {
			s.step(ctx, l, j)
		}
		_ = j.Close() // faults are still on
	}
	heirs = append(heirs, life{disk: l.disk.AfterPowerCut(), owed: l.owed})

	for _, heir := range heirs {
		if s.violation != nil {
			return
		}
		if generation < 4 && s.roll(len(heirs)) < 2 {
			s.live(ctx, life{disk: heir.disk.AfterKill(), owed: maps.Clone(heir.owed)}, generation+1)
		}
		s.recover(ctx, heir)
	}
}

func (s *simulation) open(ctx context.Context, l life, target func(id string) error) (*journal.Journal[[]byte], error) {
	return journal.Open(ctx, "events", func(ctx context.Context, payload []byte) error {
		id := journal.AttemptFrom(ctx).ID
		s.checkPosted(id, payload)
		err := target(id)
		if err == nil {
			s.settle(l, id)
		}
		return err
	}, journal.FS(l.disk), journal.Logger(nil), journal.SegmentSize(int64(200+s.roll(1000))), journal.SegmentAge(5*time.Second),
		journal.OnDamage(func(d journal.Damage) {
			if s.skipped == "" {
				s.violate(fmt.Errorf("a crash was taken for damage: %+v", d))
			}
		}))
}

func (s *simulation) checkPosted(id string, payload []byte) {
	s.mu.Lock()
	want, known := s.posted[id]
	s.mu.Unlock()
	if !known || want != string(payload) {
		s.violate(fmt.Errorf("event %q is invented: %q", id, payload))
	}
}

func (s *simulation) settle(l life, id string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	delete(l.owed, id)
	l.settled[id] = time.Now()
}

func (s *simulation) step(ctx context.Context, l life, j *journal.Journal[[]byte]) {
	switch n := s.roll(20); {
	case n < 12:
		var posters sync.WaitGroup
		for range 1 + s.roll(3) {
			posters.Go(func() { s.post(ctx, l, j) })
		}
		posters.Wait()
	case n < 17:
		time.Sleep(time.Duration(s.roll(1500)) * time.Millisecond)
	case n < 18 && l.faulty:
		l.disk.SetCapacity(s.roll(2) * (l.disk.Used() + s.roll(300)))
	default:
		for e, err := range j.List(ctx) {
			switch {
			case err != nil || e.State != journal.StateFailed:
			case n == 18:
				_ = j.Retry(ctx, e.ID)
			default:
				s.settle(l, e.ID)
				_ = j.Discard(ctx, e.ID)
			}
		}
	}
}

func (s *simulation) post(ctx context.Context, l life, j *journal.Journal[[]byte]) {
	repeats := s.roll(40)
	s.mu.Lock()
	id := fmt.Sprint("e", len(s.posted))
	payload := strings.Repeat(id, repeats)
	s.posted[id] = payload
	s.mu.Unlock()

	opts := []journal.PostOption{journal.ID(id), journal.NoWait()}
	if _, err := j.Post(ctx, []byte(payload), opts[:1+repeats%2]...); err == nil {
		s.mu.Lock()
		defer s.mu.Unlock()
		if l.settled[id].IsZero() {
			l.owed[id] = true
		}
	}
}

// recover drains a crashed journal on a sound disk, to a target that is up.
func (s *simulation) recover(ctx context.Context, l life) {
	l.settled = map[string]time.Time{}
	j, err := s.open(ctx, l, func(id string) error {
		if _, again := l.finished[id]; again {
			s.violate(fmt.Errorf("event %q came back", id))
		}
		return nil
	})
	if err != nil {
		s.violate(err)
		return
	}
	err = j.Drain(ctx)
	for e, listErr := range j.List(ctx) {
		err = errors.Join(err, listErr)
		s.checkPosted(e.ID, e.Data)
		s.settle(l, e.ID) // reported as failed
	}
	if err = errors.Join(err, j.Close()); err != nil {
		s.violate(err)
	}
	if len(l.owed) > 0 {
		s.violate(fmt.Errorf("%w: %v", errLost, l.owed))
	}
}
