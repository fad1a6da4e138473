package releases

import (
	"encoding/json"
	"net/http"
	"slices"
	"testing"

	"github.com/onceward/onceward/internal/testserver"
	"github.com/onceward/onceward/test/harness"
)

func testJournal(t *testing.T, release harness.Program, store string) {
	for name, setup := range map[string]setup{"unscoped": unscoped, "scoped": scoped} {
		t.Run(name, func(t *testing.T) {
			f := startFleet(t, release, store, setup.flags...)
			t.Run("pending", func(t *testing.T) { newInheritance(t, f, setup).testPending(t) })
			t.Run("in doubt", func(t *testing.T) { newInheritance(t, f, setup).testInDoubt(t) })
		})
	}
}

// An inheritance is the journal of a third replica, which is upgraded while the fleet runs.
type inheritance struct {
	*fleet
	setup
	dir string
}

func newInheritance(t *testing.T, f *fleet, s setup) inheritance {
	return inheritance{f, s, t.TempDir()}
}

func (in inheritance) open(t *testing.T, as *replica, upstream string) *harness.Proxy {
	flags := slices.Concat(in.flags, []string{"--journal", in.dir, "--defer", "/orders", "--store-timeout", "30s"})
	return as.StartProxy(t, upstream, in.store, flags...)
}

// await waits until the journal holds n unfinished requests, all of them failed.
func (in inheritance) await(t *testing.T, n int) {
	t.Helper()
	var listing string
	defer func() {
		if t.Failed() {
			t.Logf("the journal holds %s", listing)
		}
	}()
	harness.Eventually(t, "the deliveries to end", func() bool {
		got := harness.Run(t, in.dir, "journal", "list", in.dir, "--json")
		listing = got.Stdout + got.Stderr
		var events []struct{ State string }
		if json.Unmarshal([]byte(got.Stdout), &events) != nil {
			return false
		}
		return len(events) == n && !slices.Contains(events, struct{ State string }{"pending"})
	})
}

func mustDefer(t *testing.T, to *harness.Proxy, r request, header ...string) {
	t.Helper()
	if got := r.send(to, append([]string{"Prefer", "respond-async"}, header...)...); got.Status != http.StatusAccepted {
		t.Fatalf("%s: got %+v, want 202", r.name, got)
	}
}

// checkDelivered wants r to have run so many times, and to be done.
func (in inheritance) checkDelivered(t *testing.T, r request, runs int) {
	t.Helper()
	if got := in.upstream.Runs(r.key); got != runs {
		t.Errorf("%s ran %d times, want %d", r.name, got, runs)
	}
	if got := in.mustNotRun(t, in.today, r); !got.Replayed || got.Status != http.StatusCreated {
		t.Errorf("%s: today answered %+v, want a replay", r.name, got)
	}
	in.mustNotRun(t, in.release, r)
}

// Of each shape, one request waits for its delivery, and two are retried
// meanwhile by their clients, one at each program.
func (in inheritance) testPending(t *testing.T) {
	down := "http://" + testserver.FreeAddr(t)
	proxy := in.open(t, in.release, down)
	var requests []request
	for _, s := range in.shapes {
		requests = append(requests, s.request(), s.request(), s.request())
	}
	for _, r := range requests {
		mustDefer(t, proxy, r)
	}
	proxy.Kill()

	proxy = in.open(t, in.today, down)
	for _, r := range requests {
		mustDefer(t, proxy, r)
	}
	proxy.Kill()

	for three := range slices.Chunk(requests, 3) {
		in.mustRun(t, in.release, three[0])
		in.mustRun(t, in.today, three[1])
	}
	in.open(t, in.today, in.upstream.URL)
	in.await(t, 0)
	for _, r := range requests {
		in.checkDelivered(t, r, 1)
	}
}

// The release delivers three requests and hears no answer. Today's sends one again
// only on an operator's word.
func (in inheritance) testInDoubt(t *testing.T) {
	lost := harness.StartUpstream(t, func(*http.Request) { panic(http.ErrAbortHandler) })
	proxy := in.open(t, in.release, lost.URL)
	s := in.shapes[slices.IndexFunc(in.shapes, func(s shape) bool { return slices.Contains(s.header, "X-Auth-Token") })]
	happened, didNot, erased := s.request(), s.request(), s.request()
	mustDefer(t, proxy, happened)
	mustDefer(t, proxy, didNot)
	mustDefer(t, proxy, erased)
	in.await(t, 3)
	proxy.Kill()

	proxy = in.open(t, in.today, in.upstream.URL)
	for _, r := range []request{happened, didNot, erased} {
		if got := r.send(proxy); got.Problem != "outcome-unknown" || in.upstream.Runs(r.key) != 0 {
			t.Errorf("got %+v and %d more runs, want the key in doubt", got, in.upstream.Runs(r.key))
		}
	}
	in.resolve(t, in.release, in.release, erased, "--did-not-happen")
	in.resolve(t, in.release, in.today, didNot, "--did-not-happen")
	in.resolve(t, in.release, in.release, happened, "--happened", "--status", "201")
	in.await(t, 1)
	in.checkDelivered(t, happened, 0)
	in.checkDelivered(t, didNot, 1)

	// The release's "did not happen" only deletes the key, as a store that lost its
	// data would. So that request stays failed until it is retried.
	proxy.Kill()
	if got := harness.Run(t, in.dir, "journal", "retry", in.dir, "--all"); got.Code != 0 || in.upstream.Runs(erased.key) != 0 {
		t.Fatalf("it ran %d times before the retry, which gave %+v", in.upstream.Runs(erased.key), got)
	}
	in.open(t, in.today, in.upstream.URL)
	in.await(t, 0)
	in.checkDelivered(t, erased, 1)
}
