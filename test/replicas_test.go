package test

import (
	"net/http"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/onceward/onceward/test/harness"
)

func TestFiftyCallersOfOneKeyInTwoProcessesShareOneRun(t *testing.T) {
	finish := make(chan struct{})
	upstream := harness.StartUpstream(t, holdUntil(finish))
	store := harness.SQLite(t)
	proxies := []*harness.Proxy{
		harness.StartProxy(t, upstream.URL, store, "--wait", "1m"),
		harness.StartProxy(t, upstream.URL, store, "--wait", "1m"),
	}

	answers := make([]harness.Answer, 50)
	var started atomic.Int32
	var callers sync.WaitGroup
	for i := range answers {
		callers.Go(func() {
			started.Add(1)
			answers[i] = proxies[i%2].Order("k")
		})
	}
	harness.Eventually(t, "the callers", func() bool { return int(started.Load()) == len(answers) && upstream.Total() > 0 })
	for _, p := range proxies {
		if a := p.Send(http.MethodPost, "/other", "", "Idempotency-Key", "k"); a.Problem != "key-reused" {
			t.Errorf("a proxy does not see the running key: %+v", a)
		}
	}
	close(finish)
	callers.Wait()

	firsts := 0
	for _, a := range answers {
		if a.Status != http.StatusCreated || a.Body != `{"order":1}` {
			t.Errorf("a caller got %+v", a)
		}
		if !a.Replayed {
			firsts++
		}
	}
	if firsts != 1 || upstream.Total() != 1 {
		t.Errorf("%d answers were not replays, and the upstream ran %d times; want one of each", firsts, upstream.Total())
	}
}

// holdUntil is work that lasts until finish is closed, or the proxy goes away.
func holdUntil(finish <-chan struct{}) func(*http.Request) {
	return func(r *http.Request) {
		select {
		case <-finish:
		case <-r.Context().Done():
		}
	}
}
