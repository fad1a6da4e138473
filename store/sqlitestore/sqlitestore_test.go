package sqlitestore_test

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/onceward/onceward"
	"github.com/onceward/onceward/store/sqlitestore"
)

func tempPath(t *testing.T) string { return filepath.Join(t.TempDir(), "onceward.db") }

func open(t *testing.T, path string) *sqlitestore.Store {
	t.Helper()
	s, err := sqlitestore.Open(t.Context(), path)
	check(t, err)
	t.Cleanup(func() { check(t, s.Close()) })
	return s
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func record(key string, version uint64) onceward.Record {
	return onceward.Record{Name: "charge", Key: key, Version: version}
}

// size is -1 for a missing file.
func size(path string) int64 {
	info, err := os.Stat(path)
	if err != nil {
		return -1
	}
	return info.Size()
}

func TestManyOpenANewFileAtOnceAndOneClaimWins(t *testing.T) {
	for range 3 {
		path := tempPath(t)
		var wins atomic.Int32
		var wg sync.WaitGroup
		for i := range uint64(12) {
			wg.Go(func() {
				s, err := sqlitestore.Open(t.Context(), path)
				if err != nil {
					t.Error(err)
					return
				}
				got, err := s.Swap(t.Context(), 0, record("k", i+1))
				if got.Version == i+1 {
					wins.Add(1)
				}
				if err := errors.Join(err, s.Close()); err != nil {
					t.Error(err)
				}
			})
		}
		wg.Wait()
		if wins.Load() != 1 {
			t.Fatalf("%d claims won, want 1", wins.Load())
		}
	}
}

// load claims the keys 1, 2, 3… from 64 goroutines, and prints each that it wins.
func load(t *testing.T, path string) {
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	s := open(t, path)
	var n atomic.Int64
	var wg sync.WaitGroup
	for range 64 {
		wg.Go(func() {
			for ctx.Err() == nil {
				key := strconv.FormatInt(n.Add(1), 10)
				if got, err := s.Swap(ctx, 0, record(key, 1)); err == nil && got.Version == 1 {
					fmt.Println(key)
				}
			}
		})
	}
	wg.Wait()
}

func TestSharesTheFileWithAProcessAtFullLoadUntilThatIsKilled(t *testing.T) {
	const variable = "ONCEWARD_TEST_LOAD"
	if path := os.Getenv(variable); path != "" {
		load(t, path)
		return
	}
	ctx, cancel := context.WithTimeout(t.Context(), 45*time.Second)
	defer cancel()
	path := tempPath(t)
	child := exec.CommandContext(ctx, os.Args[0], "-test.run=^"+t.Name()+"$")
	child.Env = append(os.Environ(), variable+"="+path)
	stdout, err := child.StdoutPipe()
	check(t, err)
	check(t, child.Start())
	defer func() { cancel(); _ = child.Wait() }()

	lines := bufio.NewReader(stdout)
	_, err = lines.Peek(1)
	check(t, err)
	output := make(chan []byte, 1)
	go func() {
		all, _ := io.ReadAll(lines) // the kill may cut it short
		output <- all
	}()

	s := open(t, path)
	winner := map[string]uint64{}
	for i := 1; i <= 10; i++ {
		key := strconv.Itoa(i * i * i * i) // some behind the child, some ahead
		got, err := s.Swap(ctx, 0, record(key, 2))
		check(t, err)
		winner[key] = got.Version
	}
	check(t, child.Process.Kill())
	won := strings.Split(string(<-output), "\n")
	check(t, s.Close())

	s = open(t, path)
	for _, key := range won[:len(won)-1] {
		if winner[key] == 2 {
			t.Fatalf("both processes won %s", key)
		}
		winner[key] = 1
	}
	for key, want := range winner {
		if got, err := s.Get(ctx, "charge", key); err != nil || got.Version != want {
			t.Fatalf("key %s has version %d, %v; want %d", key, got.Version, err, want)
		}
	}
}

func TestMassExpiryGivesTheDiskBackWhileCallsGoOn(t *testing.T) {
	path := tempPath(t)
	check(t, open(t, path).Close())
	check(t, rawDB(t, path, `
		WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 2000)
		INSERT INTO onceward_records SELECT x'61', randomblob(16), i, 0, 1, 0, 1, zeroblob(6000) FROM n`).Close())
	full := size(path)

	s := open(t, path)
	deadline := time.Now().Add(time.Minute)
	calls := 0
	for ; calls == 0 || size(path) > full/4; calls++ {
		if time.Now().After(deadline) {
			t.Fatalf("the file still has %d of %d bytes", size(path), full)
		}
		rec := record(strconv.Itoa(calls), 1)
		rec.TTL = time.Duration(calls%2) * time.Hour
		_, err := s.Swap(t.Context(), 0, rec)
		check(t, err)
	}
	for i := range calls {
		if got, err := s.Get(t.Context(), "charge", strconv.Itoa(i)); err != nil || got.Version != 1 {
			t.Fatalf("live key %d was lost: %v", i, err)
		}
	}
}
