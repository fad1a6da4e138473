package sqlitestore_test

import (
	"context"
	"crypto/rand"
	"database/sql"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"syscall"
	"testing"
	"testing/synctest"
	"time"

	"github.com/onceward/onceward"
	"github.com/onceward/onceward/store/sqlstore"
)

// onSmallDisk runs test in a child process, on a tmpfs that only the child sees. A
// user namespace lets it mount one without being root. Time is fake.
func onSmallDisk(t *testing.T, mebibytes int, test func(t *testing.T, path string)) {
	const variable, refused = "ONCEWARD_TEST_DISK", "cannot mount"
	if dir := os.Getenv(variable); dir != "" {
		if err := syscall.Mount("tmpfs", dir, "tmpfs", 0, fmt.Sprintf("size=%dm", mebibytes)); err != nil {
			t.Skip(refused, err)
		}
		synctest.Test(t, func(t *testing.T) { test(t, filepath.Join(dir, "onceward.db")) })
		return
	}
	if testing.Short() {
		t.Skip("it fills a disk")
	}
	t.Parallel()
	child := exec.CommandContext(t.Context(), os.Args[0], "-test.v", "-test.timeout=3m", "-test.run=^"+t.Name()+"$")
	child.Env = append(os.Environ(), variable+"="+t.TempDir())
	child.SysProcAttr = &syscall.SysProcAttr{
		Cloneflags:   syscall.CLONE_NEWUSER,
		Unshareflags: syscall.CLONE_NEWNS,
		UidMappings:  []syscall.SysProcIDMap{{HostID: os.Getuid(), Size: 1}},
		GidMappings:  []syscall.SysProcIDMap{{HostID: os.Getgid(), Size: 1}},
	}
	output, err := child.CombinedOutput()
	switch {
	case child.Process == nil || strings.Contains(string(output), refused):
		t.Skipf("this system gives a test no disk of its own: %v\n%s", err, output)
	case err != nil:
		t.Fatalf("%v\n%s", err, output)
	}
}

// fill writes records until each of the writers is refused. They expire at once,
// by SQLite's clock, and stay until the test lets its own reach the next sweep.
func fill(store onceward.Store, writers, size int) {
	synctest.Wait() // for the first sweep
	var wg sync.WaitGroup
	for range writers {
		wg.Go(func() {
			for err := error(nil); err == nil; {
				rec := onceward.Record{Name: "filler", Key: rand.Text(), Version: 1, Data: make([]byte, size), TTL: time.Millisecond}
				_, err = store.Swap(context.Background(), 0, rec)
			}
		})
	}
	wg.Wait()
}

func wantRecovery(t *testing.T, g *onceward.Guard, path string) {
	t.Helper()
	for sweeps := 0; size(path) > 256<<10 || g.Ready(t.Context()) != nil; sweeps++ {
		if sweeps == 20 {
			t.Fatalf("the file still has %d bytes, and Ready gives %v", size(path), g.Ready(t.Context()))
		}
		wantCharge(t, g, "kept", false, nil)
		time.Sleep(10 * time.Second)
		synctest.Wait() // for the sweep that woke at the same instant
	}
	wantCharge(t, g, "kept", false, nil)
	wantCharge(t, g, "new", true, nil)
}

func TestAFullDiskRecoversOnceItsKeysExpire(t *testing.T) {
	for name, c := range map[string]struct {
		disk, size int
		restart    bool
	}{
		"small records": {3, 300, false},
		"large records": {24, 1 << 20, false},
		"tiny disk":     {2, 3000, false},
		"restart":       {8, 6000, true},
	} {
		t.Run(name, func(t *testing.T) {
			onSmallDisk(t, c.disk, func(t *testing.T, path string) {
				s := open(t, path)
				g := guard(t, s)
				wantCharge(t, g, "kept", true, nil)
				running, err := g.Begin(t.Context(), "charge", "running")
				check(t, err)
				fill(s, 32, c.size)
				fill(s, 1, 3000)
				fill(s, 1, 0)

				if err := g.Ready(t.Context()); !errors.Is(err, onceward.ErrUnavailable) || !strings.Contains(err.Error(), "disk is full") {
					t.Errorf("Ready gave %v", err)
				}
				wantCharge(t, g, "kept", false, nil)
				check(t, running.Complete([]byte("receipt")))
				if e, err := g.Get(t.Context(), "charge", "running"); e.State != onceward.StateDone {
					t.Errorf("the call that was running is %s, %v", e.State, err)
				}
				if c.restart {
					check(t, s.Close())
					g = guard(t, open(t, path))
				}
				wantRecovery(t, g, path)
			})
		})
	}
}

func TestTheSweepWorksAfterAnotherProgramTakesTheLastByte(t *testing.T) {
	onSmallDisk(t, 6, func(t *testing.T, path string) {
		s := open(t, path)
		g := guard(t, s)
		wantCharge(t, g, "kept", true, nil)
		fill(s, 32, 1000)
		if err := os.WriteFile(path+".log", make([]byte, 6<<20), 0o600); !errors.Is(err, syscall.ENOSPC) {
			t.Fatalf("filling the disk gave %v", err)
		}
		wantRecovery(t, g, path)
	})
}

func TestATransactionsResultMustLeaveRoomForTheSweep(t *testing.T) {
	onSmallDisk(t, 4, func(t *testing.T, path string) {
		g := guard(t, open(t, path))
		_, err := sqlstore.DoTx(t.Context(), g, "charge", "large", func(context.Context, *sql.Tx) (string, error) {
			return strings.Repeat("x", 3<<20), nil
		})
		if err == nil {
			t.Error("a result was committed that the file has no room for")
		}
		wantCharge(t, g, "small", true, nil)
	})
}
