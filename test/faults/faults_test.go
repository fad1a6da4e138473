//go:build unix

// Package faults_test runs several proxies on one real store, under load, while
// the proxies, the store and the network between them fail.
package faults_test

import (
	"os"
	"strings"
	"syscall"
	"testing"

	"github.com/onceward/onceward/internal/testserver"
	"github.com/onceward/onceward/test/harness"
)

func TestMain(m *testing.M) { os.Exit(harness.SlowMain(m)) }

func TestNoKeyRunsTwiceOnRedis(t *testing.T) {
	t.Parallel()
	sufferFaults(t, testserver.Redis(t, "--appendonly", "yes", "--appendfsync", "always"))
}

func TestNoKeyRunsTwiceOnPostgreSQL(t *testing.T) {
	t.Parallel()
	sufferFaults(t, testserver.Postgres(t))
}

func TestNoKeyRunsTwiceOnMariaDB(t *testing.T) {
	t.Parallel()
	sufferFaults(t, testserver.MariaDB(t))
}

func sufferFaults(t *testing.T, store *testserver.Server) {
	f := startFleet(t, store)
	stopLoad := f.startLoad()
	defer stopLoad()
	for _, fault := range []struct {
		name   string
		suffer func()
	}{
		{"no fault", func() {}},
		{"a proxy killed and one paused", f.killOneProxyAndPauseAnother},
		{"the store killed", f.killStore},
		{"connections cut", f.cutConnections},
		{"replies dropped", f.dropReplies},
		{"a black hole", f.blackHole},
	} {
		t.Log(fault.name)
		fault.suffer()
		f.awaitService()
	}
	stopLoad()
	f.audit()
}

func (f *fleet) killOneProxyAndPauseAnother() {
	killed, paused, witness := f.proxy(0), f.proxy(1), f.proxy(direct)
	orphan, finishOrphan := f.hold(killed)
	stalled, finishStalled := f.hold(paused)
	f.replace(0)
	paused.Signal(syscall.SIGSTOP)
	for _, key := range []string{orphan, stalled} {
		harness.Eventually(f.t, key+" to fall in doubt", func() bool { return f.order(witness, key).Problem == "outcome-unknown" })
	}
	paused.Signal(syscall.SIGCONT)
	finishOrphan()
	finishStalled()
}

func (f *fleet) killStore() {
	_, finish := f.hold(f.proxy(direct))
	f.store.Kill()
	finish() // its outcome has nowhere to go yet
	refused := f.wantUnavailable(0, 1, direct)
	f.store.Restart()
	f.wantServed(refused)
}

func (f *fleet) cutConnections() {
	for range 10 {
		f.relay.Cut()
		ran := f.upstream.Total()
		harness.Eventually(f.t, "more orders", func() bool { return f.upstream.Total() > ran+1 })
	}
}

func (f *fleet) dropReplies() {
	for i := range 20 {
		dropped := f.relay.Dropped()
		if i%2 == 0 && strings.HasPrefix(f.store.URL, "mysql:") {
			f.relay.DropRepliesTo("COMMIT", 1) // of a write's many replies, the one that matters
		} else {
			f.relay.DropReplies(1)
		}
		harness.Eventually(f.t, "a reply to be lost", func() bool { return f.relay.Dropped() > dropped })
		ran := f.upstream.Total() // so that losses are not all of handshakes
		harness.Eventually(f.t, "more orders", func() bool { return f.upstream.Total() > ran+1 })
	}
}

// blackHole parts two proxies from the store, while the third goes on with the
// same keys. Their old connections stay dead, and nothing tells them so.
func (f *fleet) blackHole() {
	f.relay.BlackHole()
	refused := f.wantUnavailable(0, 1)
	f.relay.Heal()
	f.wantServed(refused)
}
