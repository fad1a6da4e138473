// Package hdfs_test runs journals on a real NameNode and DataNode.
package hdfs_test

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"os"
	"os/user"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/colinmarc/hdfs/v2"

	"github.com/onceward/onceward/internal/testserver"
	"github.com/onceward/onceward/journal"
	"github.com/onceward/onceward/journal/hdfsfs"
	"github.com/onceward/onceward/journal/vfs"
	"github.com/onceward/onceward/test/harness"
)

// blockSize is the least that HDFS allows, so that files cross blocks.
const blockSize = 1 << 20

func TestMain(m *testing.M) { os.Exit(harness.SlowMain(m)) }

// TestHDFS shares one cluster, which takes seconds to start.
func TestHDFS(t *testing.T) {
	server := testserver.HDFS(t, fmt.Sprint("dfs.blocksize=", blockSize))
	run := func(name string, test func(*testing.T, cluster)) {
		t.Run(name, func(t *testing.T) { test(t, cluster{server, "/" + name + "/events"}) })
	}
	run("Backlog", testBacklog)
	run("GrowingFile", testGrowingFile)
	run("Inspect", testInspect)
	run("Files", testFiles)
	run("Blocks", testBlocks)
	run("HangUp", testHangUp)
	run("SecondWriter", testSecondWriter)
	run("TakeOver", testTakeOver)
	run("TakeOverUnderLoad", testTakeOverUnderLoad)
	run("TakeOverOfFinishedFiles", testTakeOverOfFinishedFiles)
	run("Crash", testCrash)
	run("FormerHolder", testFormerHolder)
	run("RacingLocks", testRacingLocks)
	run("SlowTakeOver", testSlowTakeOver)
	run("Program", testProgram)
	run("SilentServers", testSilentServers)
	run("DataNodeRestart", testDataNodeRestart)
	run("NameNodeRestart", testNameNodeRestart)
}

// A cluster is the servers, and the test's own folder there.
type cluster struct {
	*testserver.Server
	dir string
}

func (c cluster) dataNode() *testserver.Server { return c.Nodes[1] }

func (c cluster) options(t *testing.T) hdfs.ClientOptions {
	me, err := user.Current()
	must(t, err)
	return hdfs.ClientOptions{Addresses: []string{c.Addr}, User: me.Username}
}

func connect(t *testing.T, options hdfs.ClientOptions) *hdfs.Client {
	t.Helper()
	client, err := hdfs.NewClient(options)
	must(t, err)
	t.Cleanup(func() { client.Close() })
	return client
}

// fs is the file system as another machine has it, with a client of its own.
func (c cluster) fs(t *testing.T, opts ...hdfsfs.Option) vfs.FS {
	return hdfsfs.New(connect(t, c.options(t)), opts...)
}

func (c cluster) lock(t *testing.T, fs vfs.FS) vfs.Lock {
	t.Helper()
	lock, err := fs.Lock(c.dir)
	must(t, err)
	return lock
}

// write leaves a file synced, and open.
func (c cluster) write(t *testing.T, fs vfs.FS, name string, data []byte) vfs.Writer {
	t.Helper()
	w, err := fs.Create(c.dir, name)
	must(t, err)
	_, err = w.Write(data)
	must(t, errors.Join(err, w.Sync()))
	return w
}

func (c cluster) files(t *testing.T, fs vfs.FS) []string {
	t.Helper()
	names, err := fs.List(c.dir)
	must(t, err)
	return names
}

func (c cluster) open(t *testing.T, fs vfs.FS, to *target, opts ...journal.Option) *journal.Journal[string] {
	t.Helper()
	j, err := journal.Open(t.Context(), c.dir, to.process, append(opts,
		journal.FS(fs), journal.Backoff(10*time.Millisecond, 100*time.Millisecond), journal.Logger(slog.New(slog.DiscardHandler)),
		journal.OnDamage(func(d journal.Damage) { t.Errorf("damage: %+v", d) }))...)
	must(t, err)
	t.Cleanup(func() { j.Close() })
	return j
}

// A target collects events. The zero value is up.
type target struct {
	down bool
	mu   sync.Mutex
	got  []string
}

func (g *target) process(_ context.Context, event string) error {
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.down {
		return errors.New("down")
	}
	g.got = append(g.got, event)
	return nil
}

// drain waits for the backlog, and returns the distinct events so far, sorted.
func (g *target) drain(t *testing.T, j *journal.Journal[string]) []string {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), harness.Patience)
	defer cancel()
	must(t, j.Drain(ctx))
	g.mu.Lock()
	defer g.mu.Unlock()
	return slices.Compact(slices.Sorted(slices.Values(g.got)))
}

// post returns the n events that it posted, in sorted order.
func post(t *testing.T, j *journal.Journal[string], prefix string, n int) (events []string) {
	t.Helper()
	for i := range n {
		events = append(events, fmt.Sprintf("%s-%03d-%s", prefix, i, strings.Repeat(".", 100)))
		_, err := j.Post(t.Context(), events[i], journal.NoWait())
		must(t, err)
	}
	return events
}

// spied calls before ahead of each write to a connection, which its error stops.
func spied(before func(request []byte) error) func(context.Context, string, string) (net.Conn, error) {
	return func(ctx context.Context, network, address string) (net.Conn, error) {
		conn, err := new(net.Dialer).DialContext(ctx, network, address)
		if err != nil {
			return nil, err
		}
		return spy{conn, before}, nil
	}
}

type spy struct {
	net.Conn
	before func([]byte) error
}

func (s spy) Write(b []byte) (int, error) {
	if err := s.before(b); err != nil {
		return 0, err
	}
	return s.Conn.Write(b)
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func wantError(t *testing.T, what string, got, want error) {
	t.Helper()
	if !errors.Is(got, want) {
		t.Fatalf("%s: got the error %v, want %v", what, got, want)
	}
}

func same(t *testing.T, what string, got, want []string) {
	t.Helper()
	if !slices.Equal(got, want) {
		t.Fatalf("%s: got %d, %.12q; want %d, %.12q", what, len(got), got, len(want), want)
	}
}
