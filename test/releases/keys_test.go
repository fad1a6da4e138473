package releases

import (
	"net/http"
	"slices"
	"sync"
	"testing"

	"github.com/onceward/onceward/test/harness"
)

func testKeys(t *testing.T, release harness.Program, store string) {
	for _, setup := range []setup{unscoped, scoped, webhooks} {
		start := func(flags ...string) *fleet {
			return startFleet(t, release, store, slices.Concat(setup.flags, flags)...)
		}
		holding := start("--wait", "0", "--webhook-wait", "0", "--webhook-on-doubt", "hold")
		rerunning := start("--on-doubt", "rerun")
		for _, s := range setup.shapes {
			t.Run(s.name, func(t *testing.T) {
				holding.test(t, s)
				for _, first := range rerunning.both() {
					t.Run("doubted by "+first.name+" and run again", func(t *testing.T) { rerunning.testRerun(t, first, s.request()) })
				}
			})
		}
	}
}

func (f *fleet) test(t *testing.T, s shape) {
	t.Run("sent to both at once", func(t *testing.T) { f.testRace(t, s.request()) })
	if s.resolved {
		t.Run("done by the release and redacted", func(t *testing.T) { f.testRedacted(t, s.request()) })
	}
	for _, first := range f.both() {
		t.Run("done by "+first.name, func(t *testing.T) { f.testDone(t, first, s.request()) })
		t.Run("running in "+first.name, func(t *testing.T) { f.testRunning(t, first, s.request()) })
		t.Run("doubted by "+first.name, func(t *testing.T) { f.putInDoubt(t, first, s.request()) })
		if !s.resolved {
			continue
		}
		for _, judge := range f.both() {
			name := "doubted by " + first.name + " and " + judge.name + " says it "
			t.Run(name+"happened", func(t *testing.T) { f.testHappened(t, first, judge, s.request()) })
			t.Run(name+"did not happen", func(t *testing.T) { f.testDidNotHappen(t, first, judge, s.request()) })
		}
	}
}

func (f *fleet) testDone(t *testing.T, first *replica, r request) {
	f.checkDone(t, r, f.mustRun(t, first, r), first)
	if r.variant != nil {
		r.header = r.variant
		f.mustNotRun(t, f.release, r)
		f.mustNotRun(t, f.today, r)
	}
}

func (f *fleet) testRedacted(t *testing.T, r request) {
	f.mustRun(t, f.release, r)
	if got := f.today.Run(t, t.TempDir(), "keys", "redact", "--store", f.store, r.key); got.Code != 0 {
		t.Fatalf("keys redact: %+v", got)
	}
	for _, to := range f.both() {
		if got := f.mustNotRun(t, to, r); !r.webhook && got.Problem != "response-not-kept" {
			t.Errorf("%s answered %+v", to.name, got)
		}
	}
}

func (f *fleet) testRunning(t *testing.T, first *replica, r request) {
	before := f.upstream.Total()
	answered := make(chan harness.Answer, 1)
	go func() { answered <- r.send(first.proxy, held...) }()
	finish := sync.OnceValue(func() harness.Answer {
		select {
		case f.proceed <- struct{}{}:
			return <-answered
		case early := <-answered:
			return early
		}
	})
	defer finish()
	harness.Eventually(t, "the request to run", func() bool { return f.upstream.Total() > before })
	f.checkRefused(t, r, "in-progress", first)
	f.checkDone(t, r, finish(), first)
}

func (f *fleet) testRace(t *testing.T, r request) {
	before := f.upstream.Total()
	var clients sync.WaitGroup
	for _, to := range slices.Repeat(f.both(), 2) {
		clients.Go(func() { r.send(to.proxy) })
	}
	clients.Wait()
	if got := f.mustNotRun(t, f.today, r); !got.Replayed || f.upstream.Total() != before+1 {
		t.Errorf("it ran %d times, and today then answered %+v", f.upstream.Total()-before, got)
	}
}

func (f *fleet) putInDoubt(t *testing.T, first *replica, r request) {
	t.Helper()
	f.mustRun(t, first, r, dropped...)
	f.checkRefused(t, r, "outcome-unknown", first)
}

func (f *fleet) testRerun(t *testing.T, first *replica, r request) {
	f.mustRun(t, first, r, dropped...)
	f.checkRunsOnceMore(t, r, f.other(first), first)
}

func (f *fleet) testHappened(t *testing.T, first, judge *replica, r request) {
	f.putInDoubt(t, first, r)
	verdict := harness.Answer{Status: http.StatusOK, Body: "found in the ledger"}
	f.resolve(t, first, judge, r, "--happened", "--status", "200", "--body", verdict.Body)
	f.checkDone(t, r, verdict, first, judge)
}

func (f *fleet) testDidNotHappen(t *testing.T, first, judge *replica, r request) {
	f.putInDoubt(t, first, r)
	f.resolve(t, first, judge, r, "--did-not-happen")
	f.checkRunsOnceMore(t, r, f.other(first), first, judge)
}

// checkRunsOnceMore retries r, which is free to run, at one program and then at both.
func (f *fleet) checkRunsOnceMore(t *testing.T, r request, to *replica, writers ...*replica) {
	t.Helper()
	got, runs := f.send(t, to, r)
	if runs == 0 && got.Problem != "" && f.mayRefuse(to, writers...) {
		to = f.today
		got, runs = f.send(t, to, r)
	}
	if runs != 1 || got.Status != http.StatusCreated {
		t.Fatalf("%s ran it %d times, want once, and answered %+v", to.name, runs, got)
	}
	f.checkDone(t, r, got, append(writers, to)...)
}

// resolve gives a verdict on the key that first put in doubt. If the release
// refuses a key of today's, the operator turns to today's program.
func (f *fleet) resolve(t *testing.T, first, judge *replica, r request, verdict ...string) {
	t.Helper()
	args := append([]string{"keys", "resolve", "--store", f.store, r.key}, verdict...)
	got := judge.Run(t, t.TempDir(), args...)
	if got.Code != 0 && f.mayRefuse(judge, first) {
		got = f.today.Run(t, t.TempDir(), args...)
	}
	if got.Code != 0 {
		t.Fatalf("keys resolve: %+v", got)
	}
}
