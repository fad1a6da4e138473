package journal_test

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"flag"
	"fmt"
	"hash/crc32"
	"math/rand/v2"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/onceward/onceward/journal"
)

var seed = flag.Uint64("seed", 1, "picks the moments of the kills")

const (
	kills     = 15
	posters   = 32
	postsEach = 2000
)

// What a child says of an event. Each line is one write to a pipe, so the parent
// has all that was said before the kill.
const (
	opening      = "opening"
	posting      = "posting"
	acknowledged = "acknowledged"
	delivered    = "delivered"
	garbled      = "garbled"
)

func checksum(id string) uint32 { return crc32.ChecksumIEEE([]byte(id)) }

func payloadOf(id string) []byte { return bytes.Repeat([]byte(id), 1+int(checksum(id)>>8%100)) }

// stuck events fail in every child, so each compaction must carry them forward.
func stuck(id string) bool { return checksum(id)%50 == 0 }

func receive(id string, payload []byte) string {
	if bytes.Equal(payload, payloadOf(id)) {
		return delivered
	}
	return garbled
}

// postUnderLoad takes the folder, and a prefix for its ids. It never ends well.
func postUnderLoad(ctx context.Context, args []string) error {
	fmt.Println(opening, args[1])
	j, err := journal.Open(ctx, args[0], func(ctx context.Context, payload []byte) error {
		id := journal.AttemptFrom(ctx).ID
		if stuck(id) || rand.N(5) == 0 {
			return errors.New("the target is busy")
		}
		fmt.Println(receive(id, payload), id)
		return nil
	}, journal.SegmentSize(64<<10), journal.Backoff(10*time.Millisecond, 200*time.Millisecond), journal.Logger(nil))
	if err != nil {
		return err
	}
	ctx, fail := context.WithCancelCause(ctx)
	defer fail(nil)
	for poster := range posters {
		go func() {
			for n := range postsEach {
				id := fmt.Sprintf("%s-%d-%d", args[1], poster, n)
				opts := []journal.PostOption{journal.ID(id)}
				if poster%4 == 0 {
					opts = append(opts, journal.NoWait())
				}
				fmt.Println(posting, id)
				if _, err := j.Post(ctx, payloadOf(id), opts...); err != nil {
					fail(err)
					return
				}
				fmt.Println(acknowledged, id)
			}
		}()
	}
	<-ctx.Done()
	return context.Cause(ctx)
}

// A ledger counts, for each thing that can be said, how often it was said of each id.
type ledger map[string]map[string]int

func (l ledger) note(what, id string) {
	if l[what] == nil {
		l[what] = map[string]int{}
	}
	l[what][id]++
}

// runAndKill kills a child at delay after it has said cue so many times.
func (l ledger) runAndKill(t *testing.T, dir string, run int, cue string, times int, delay time.Duration) {
	t.Helper()
	cmd := child(t, "load", dir, strconv.Itoa(run))
	stdout, err := cmd.StdoutPipe()
	if err == nil {
		err = cmd.Start()
	}
	if err != nil {
		t.Fatal(err)
	}
	killed := make(chan error, 1)
	lines := bufio.NewScanner(stdout)
	for lines.Scan() {
		what, id, _ := strings.Cut(lines.Text(), " ")
		l.note(what, id)
		if what != cue {
			continue
		}
		times--
		if times == 0 {
			time.AfterFunc(delay, func() { killed <- cmd.Process.Kill() })
		}
	}
	ended := cmd.Wait()
	if times > 0 || <-killed != nil || cmd.ProcessState.ExitCode() > 1 || lines.Err() != nil {
		t.Fatalf("run %d was not ended by its kill: %v", run, errors.Join(ended, lines.Err()))
	}
}

// drain delivers all that is left, and returns how many events that was.
func (l ledger) drain(t *testing.T, dir string) int {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), patience)
	defer cancel()
	var mu sync.Mutex
	left := len(unfinished(t, dir))
	j, err := journal.Open(ctx, dir, func(ctx context.Context, payload []byte) error {
		id := journal.AttemptFrom(ctx).ID
		mu.Lock()
		defer mu.Unlock()
		l.note(receive(id, payload), id)
		return nil
	}, journal.Logger(nil))
	if err != nil {
		t.Fatal(err)
	}
	defer j.Close()

	// An event that was running at three kills in a row looks like their cause.
	var parked []string
	for e, err := range j.List(ctx) {
		if err != nil {
			t.Fatal(err)
		}
		if e.State == journal.StateFailed && strings.Contains(e.Reason, "the process died") {
			parked = append(parked, e.ID)
		}
	}
	if len(parked) > 0 {
		t.Logf("the kills parked %q", parked)
	}
	if err := errors.Join(j.Retry(ctx, parked...), j.Drain(ctx), j.Close()); err != nil {
		t.Fatal(err)
	}
	return left
}

// only returns the ids of which one thing was said, and not the other.
func (l ledger) only(said, unsaid string) (ids []string) {
	for id := range l[said] {
		if l[unsaid][id] == 0 {
			ids = append(ids, id)
		}
	}
	return ids
}

func TestKillsUnderLoadLoseAndInventNothing(t *testing.T) {
	if testing.Short() {
		t.Skip("takes long")
	}
	dir, l := t.TempDir(), ledger{}
	random := rand.New(rand.NewPCG(*seed, 0))
	upTo := func(limit time.Duration) time.Duration { return time.Duration(random.Int64N(int64(limit))) }
	for run := range kills {
		if run%4 == 3 { // during recovery, or just after
			l.runAndKill(t, dir, run, opening, 1, upTo(10*time.Millisecond))
		} else { // compaction begins each 100 ms
			l.runAndKill(t, dir, run, acknowledged, 100+random.IntN(200), upTo(300*time.Millisecond))
		}
		unfinished(t, dir)
	}
	left := l.drain(t, dir)
	t.Logf("seed %d: %d events acknowledged, %d delivered, %d of them after the last kill", *seed, len(l[acknowledged]), len(l[delivered]), left)

	for fault, ids := range map[string][]string{
		"acknowledged and never delivered": l.only(acknowledged, delivered),
		"delivered and never posted":       l.only(delivered, posting),
	} {
		if len(ids) > 0 {
			t.Errorf("%d events were %s, such as %s", len(ids), fault, ids[0])
		}
	}
	if len(l[garbled]) > 0 {
		t.Errorf("%d events came with the wrong payload", len(l[garbled]))
	}
	if left == 0 {
		t.Error("no event outlived the kills, so recovery was not tested")
	}
	if entries := unfinished(t, dir); len(entries) > 0 {
		t.Errorf("%d events are left, such as %s: %s", len(entries), entries[0].ID, entries[0].Reason)
	}
}
