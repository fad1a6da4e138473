package hdfs_test

import (
	"bytes"
	"errors"
	"fmt"
	"net"
	"os"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/onceward/onceward/journal"
	"github.com/onceward/onceward/journal/hdfsfs"
	"github.com/onceward/onceward/journal/vfs"
	"github.com/onceward/onceward/test/harness"
)

func testSecondWriter(t *testing.T, c cluster) {
	var to target
	fs := c.fs(t, hdfsfs.TakeOver())
	j := c.open(t, fs, &to)
	events := post(t, j, "a", 1)

	_, err := journal.Open(t.Context(), c.dir, to.process, journal.FS(c.fs(t)))
	wantError(t, "a second writer", err, journal.ErrLocked)
	for _, want := range []string{fmt.Sprint("pid", os.Getpid()), "--take-over"} {
		if !strings.Contains(err.Error(), want) {
			t.Errorf("%q does not mention %s", err, want)
		}
	}
	_, err = journal.Open(t.Context(), c.dir+"/", to.process, journal.FS(fs))
	wantError(t, "a second writer on the same FS", err, journal.ErrLocked)

	events = append(events, post(t, j, "b", 1)...)
	same(t, "the first writer's events", to.drain(t, j), events)
	must(t, j.Close())
	must(t, c.open(t, c.fs(t), &to).Close())
}

func testTakeOver(t *testing.T, c cluster) {
	old := c.open(t, c.fs(t), &target{}, journal.Paused())
	events := post(t, old, "a", 10)

	fs := c.fs(t, hdfsfs.TakeOver())
	successor := c.open(t, fs, &target{}, journal.Paused())
	segments := c.files(t, fs)
	for range 2 { // the sync of its open segment, and then a new one
		_, err := old.Post(t.Context(), "late")
		wantError(t, "the old writer's post", err, journal.ErrLocked)
	}
	wantError(t, "the old writer's Close", old.Close(), journal.ErrLocked)
	same(t, "files after the old writer has gone", c.files(t, fs), segments)

	events = append(events, post(t, successor, "b", 10)...)
	must(t, successor.Close())
	var to target
	same(t, "events", to.drain(t, c.open(t, c.fs(t), &to)), events)
}

// The old writer rotates all the while, so the takeover may find it at any step.
func testTakeOverUnderLoad(t *testing.T, c cluster) {
	old := c.open(t, c.fs(t), &target{down: true}, journal.SegmentSize(4096))
	var (
		posters sync.WaitGroup
		acked   [8][]string
		count   atomic.Int64
		taken   atomic.Bool
	)
	defer posters.Wait()
	defer old.Close()
	for p := range acked {
		posters.Go(func() {
			for i := 0; ; i++ {
				event, late := fmt.Sprint(p, "-", i), taken.Load()
				if _, err := old.Post(t.Context(), event); errors.Is(err, journal.ErrLocked) || errors.Is(err, journal.ErrClosed) {
					return
				} else if err != nil || late {
					t.Errorf("a post got the error %v; it began after the takeover: %v", err, late)
					return
				}
				acked[p] = append(acked[p], event)
				count.Add(1)
			}
		})
	}
	harness.Eventually(t, "the load to start", func() bool { return count.Load() > 200 })

	var to target
	successor := c.open(t, c.fs(t, hdfsfs.TakeOver()), &to)
	taken.Store(true)
	posters.Wait()
	got := to.drain(t, successor)
	for _, event := range slices.Concat(acked[:]...) {
		if _, found := slices.BinarySearch(got, event); !found {
			t.Fatalf("%s was acknowledged, and lost", event)
		}
	}
}

// The old writer has finished its events, and would delete their files as it closes.
func testTakeOverOfFinishedFiles(t *testing.T, c cluster) {
	old := c.open(t, c.fs(t), &target{})
	_, err := old.Post(t.Context(), "done")
	must(t, err)
	fs := c.fs(t, hdfsfs.TakeOver())
	c.lock(t, fs)
	segments := c.files(t, fs)
	wantError(t, "the old writer's Close", old.Close(), journal.ErrLocked)
	same(t, "files", c.files(t, fs), segments)
	if len(segments) == 0 {
		t.Fatal("there was no file to delete")
	}
}

func testCrash(t *testing.T, c cluster) {
	var dead atomic.Bool
	options := c.options(t)
	options.NamenodeDialFunc = spied(func([]byte) error {
		if dead.Load() {
			return net.ErrClosed
		}
		return nil
	})
	options.DatanodeDialFunc = options.NamenodeDialFunc
	events := post(t, c.open(t, hdfsfs.New(connect(t, options)), &target{}, journal.Paused()), "a", 10)
	dead.Store(true)

	var to target
	_, err := journal.Open(t.Context(), c.dir, to.process, journal.FS(c.fs(t)))
	wantError(t, "opening after a crash", err, journal.ErrLocked)
	same(t, "events", to.drain(t, c.open(t, c.fs(t, hdfsfs.TakeOver()), &to)), events)
}

// A writer can stall between a check of its lock and what it does next.
func testFormerHolder(t *testing.T, c cluster) {
	old := c.fs(t)
	lock := c.lock(t, old)
	w := c.write(t, old, "written", []byte("data"))
	empty, err := old.Create(c.dir, "empty")
	must(t, errors.Join(err, lock.Check()))

	fs := c.fs(t, hdfsfs.TakeOver())
	successor := c.lock(t, fs)
	for _, w := range []vfs.Writer{w, empty} {
		if _, err := w.Write([]byte("late")); errors.Join(err, w.Sync()) == nil {
			t.Error("the former holder synced a file")
		}
		w.Close()
	}
	wantError(t, "Check", lock.Check(), vfs.ErrLocked)
	wantError(t, "Remove", old.Remove(c.dir, "written"), vfs.ErrLocked)
	_, err = old.Create(c.dir, "written")
	wantError(t, "Create", err, vfs.ErrLocked)
	must(t, lock.Release())

	must(t, successor.Check())
	same(t, "files", c.files(t, fs), []string{"empty", "written"})
	if data, err := connect(t, c.options(t)).ReadFile(c.dir + "/written"); string(data) != "data" {
		t.Fatalf("the file has %q, or %v", data, err)
	}
}

func testRacingLocks(t *testing.T, c cluster) {
	for round := range 10 {
		var opts []hdfsfs.Option
		if round > 0 {
			opts = append(opts, hdfsfs.TakeOver())
		}
		var racers sync.WaitGroup
		var locks [4]vfs.Lock
		for i := range locks {
			fs := c.fs(t, opts...)
			racers.Go(func() {
				var err error
				if locks[i], err = fs.Lock(c.dir); err != nil && !errors.Is(err, vfs.ErrLocked) {
					t.Error(err)
				}
			})
		}
		racers.Wait()
		if holders := slices.DeleteFunc(locks[:], func(l vfs.Lock) bool { return l == nil || l.Check() != nil }); len(holders) != 1 {
			t.Fatalf("round %d left %d holders", round, len(holders))
		}
	}
}

// A takeover stalls once it has the lock, and is taken over in its turn.
func testSlowTakeOver(t *testing.T, c cluster) {
	var renamed bool
	stalled, resume := make(chan struct{}), make(chan struct{})
	stall := sync.OnceFunc(func() {
		close(stalled)
		select {
		case <-resume:
		case <-t.Context().Done():
		}
	})
	options := c.options(t)
	options.NamenodeDialFunc = spied(func(request []byte) error {
		if renamed {
			stall()
		}
		renamed = bytes.Contains(request, []byte("rename2"))
		return nil
	})
	slow, result := hdfsfs.New(connect(t, options), hdfsfs.TakeOver()), make(chan error, 1)
	go func() {
		_, err := slow.Lock(c.dir)
		result <- err
	}()
	select {
	case <-stalled:
	case err := <-result:
		t.Fatalf("the takeover ended with %v, and did not stall", err)
	}

	fs := c.fs(t, hdfsfs.TakeOver())
	lock := c.lock(t, fs)
	w := c.write(t, fs, "f", []byte("data"))
	close(resume)
	wantError(t, "the slow takeover", <-result, vfs.ErrLocked)
	_, err := w.Write([]byte("more"))
	must(t, errors.Join(err, w.Sync(), w.Close(), lock.Check()))
}
