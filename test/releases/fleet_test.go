package releases

import (
	"net/http"
	"slices"
	"testing"

	"github.com/onceward/onceward/test/harness"
)

// A replica is one of the two programs, with a proxy of it running.
type replica struct {
	harness.Program
	name  string
	proxy *harness.Proxy
}

// A fleet is a release and today's program, on one store and before one upstream.
// It is sent one request at a time, so the upstream's total counts that one's runs.
type fleet struct {
	release, today *replica
	store          string
	upstream       *harness.Upstream
	// proceed ends a request that the upstream holds.
	proceed chan struct{}
}

// These headers make the upstream misbehave. They are no part of a fingerprint.
var (
	dropped = []string{"Fault", "drop"}
	held    = []string{"Fault", "hold"}
)

func startFleet(t *testing.T, release harness.Program, store string, flags ...string) *fleet {
	f := &fleet{store: store, proceed: make(chan struct{})}
	f.upstream = harness.StartUpstream(t, func(r *http.Request) {
		switch r.Header.Get("Fault") {
		case "drop":
			panic(http.ErrAbortHandler)
		case "hold":
			select {
			case <-f.proceed:
			case <-r.Context().Done():
			}
		}
	})
	// A slow machine must not look like a store that is down.
	flags = slices.Concat([]string{"--store-timeout", "30s"}, flags)
	f.release = &replica{release, "the release", release.StartProxy(t, f.upstream.URL, store, flags...)}
	f.today = &replica{harness.Today, "today", harness.StartProxy(t, f.upstream.URL, store, flags...)}
	return f
}

func (f *fleet) both() []*replica { return []*replica{f.release, f.today} }

func (f *fleet) other(than *replica) *replica {
	if than == f.release {
		return f.today
	}
	return f.release
}

// mayRefuse holds the one freedom of an upgrade: a release need not read what today's wrote.
func (f *fleet) mayRefuse(reader *replica, writers ...*replica) bool {
	return reader == f.release && slices.Contains(writers, f.today)
}

// send also returns how often the upstream ran.
func (f *fleet) send(t *testing.T, to *replica, r request, header ...string) (harness.Answer, int) {
	t.Helper()
	before := f.upstream.Total()
	got := r.send(to.proxy, header...)
	if got.Err != nil {
		t.Fatalf("%s gave no answer: %v", to.name, got.Err)
	}
	return got, f.upstream.Total() - before
}

func (f *fleet) mustRun(t *testing.T, to *replica, r request, header ...string) harness.Answer {
	t.Helper()
	got, runs := f.send(t, to, r, header...)
	if runs != 1 {
		t.Fatalf("%s ran it %d times, want once, and answered %+v", to.name, runs, got)
	}
	return got
}

func (f *fleet) mustNotRun(t *testing.T, to *replica, r request) harness.Answer {
	t.Helper()
	got, runs := f.send(t, to, r)
	if runs != 0 {
		t.Fatalf("%s ran it again, and answered %+v", to.name, got)
	}
	return got
}

// checkDone retries r at both programs. writers are those that wrote its record.
func (f *fleet) checkDone(t *testing.T, r request, first harness.Answer, writers ...*replica) {
	t.Helper()
	for _, to := range []*replica{f.release, f.today, f.release} { // today's replay must leave the release its record
		got := f.mustNotRun(t, to, r)
		replayed := got.Replayed && got.Status == first.Status && (r.webhook || got.Body == first.Body)
		if refused := got.Problem != "" && f.mayRefuse(to, writers...); !replayed && !refused {
			t.Errorf("%s answered %+v, want a replay of %+v", to.name, got, first)
		}
	}
}

// checkRefused retries r at both programs, and wants the named problem.
func (f *fleet) checkRefused(t *testing.T, r request, problem string, writer *replica) {
	t.Helper()
	for _, to := range f.both() {
		got := f.mustNotRun(t, to, r)
		if got.Problem == "" || (got.Problem != problem && !f.mayRefuse(to, writer)) {
			t.Errorf("%s answered %+v, want %s", to.name, got, problem)
		}
	}
}
