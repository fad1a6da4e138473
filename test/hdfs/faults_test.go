package hdfs_test

import (
	"errors"
	"io"
	"testing"
	"time"

	"github.com/onceward/onceward/internal/testserver"
	"github.com/onceward/onceward/journal"
	"github.com/onceward/onceward/journal/hdfsfs"
	"github.com/onceward/onceward/test/harness"
)

// A false end of file would lose every event after it.
func testHangUp(t *testing.T, c cluster) {
	files := c.fs(t)
	c.lock(t, files)
	must(t, c.write(t, files, "f", []byte("data")).Close())

	relay := testserver.StartRelay(t, c.Addr)
	options := c.options(t)
	options.Addresses = []string{relay.Addr}
	r, err := hdfsfs.New(connect(t, options)).Open(c.dir, "f")
	must(t, err)
	relay.DropRepliesTo("getFileInfo", 1)
	if _, err := r.ReadAt(make([]byte, 4), 0); err == nil || errors.Is(err, io.EOF) {
		t.Fatalf("got the error %v from a NameNode that hung up", err)
	}
}

func testSilentServers(t *testing.T, c cluster) {
	files := hdfsfs.New(connect(t, hdfsfs.Bounded(c.options(t), time.Second)))
	lock := c.lock(t, files)
	must(t, c.write(t, files, "closed", []byte("data")).Close())
	r, err := files.Open(c.dir, "closed")
	must(t, err)
	w := c.write(t, files, "open", []byte("data"))

	fails := func(server *testserver.Server, calls ...func() error) {
		t.Helper()
		server.Pause()
		defer server.Resume()
		errs := make(chan error, len(calls))
		for _, call := range calls {
			go func() { errs <- call() }()
		}
		for range calls {
			select {
			case err := <-errs:
				if err == nil || errors.Is(err, io.EOF) || errors.Is(err, journal.ErrLocked) {
					t.Fatalf("got the error %v from a silent server", err)
				}
			case <-time.After(harness.Patience):
				t.Fatal("a call hangs")
			}
		}
	}
	fails(c.dataNode(),
		func() error { _, err := r.ReadAt(make([]byte, 4), 0); return err },
		func() error { _, err := w.Write([]byte("more")); return errors.Join(err, w.Sync()) })
	fails(c.Server, lock.Check)
}

// The first events are in a file whose pipeline broke, and that was never closed.
func testDataNodeRestart(t *testing.T, c cluster) {
	fs, to := c.fs(t), &target{}
	j := c.open(t, fs, to, journal.Paused())
	events := post(t, j, "a", 5)
	c.dataNode().Kill()
	if _, err := j.Post(t.Context(), "refused"); err == nil || errors.Is(err, journal.ErrLocked) {
		t.Fatalf("got the error %v with no DataNode", err)
	}
	c.dataNode().Restart()
	events = append(events, post(t, j, "b", 5)...)

	harness.Eventually(t, "the events to be readable", func() bool {
		for _, err := range j.List(t.Context()) {
			if err != nil {
				time.Sleep(50 * time.Millisecond)
				return false
			}
		}
		return true
	})
	must(t, j.Close())
	same(t, "events", to.drain(t, c.open(t, fs, to)), events)
}

func testNameNodeRestart(t *testing.T, c cluster) {
	events := post(t, c.open(t, c.fs(t), &target{}, journal.Paused()), "a", 5)
	c.Restart()
	client := connect(t, c.options(t))
	harness.Eventually(t, "safe mode to end", func() bool {
		time.Sleep(50 * time.Millisecond)
		return client.Chmod(c.dir, 0o700) == nil
	})
	var to target
	same(t, "events", to.drain(t, c.open(t, hdfsfs.New(client, hdfsfs.TakeOver()), &to)), events)
}
