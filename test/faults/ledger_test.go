//go:build unix

package faults_test

import (
	"fmt"
	"maps"
	"net/http"
	"sync"

	"github.com/onceward/onceward/test/harness"
)

// A ledger is what the clients have been told.
type ledger struct {
	mu       sync.Mutex
	receipts map[string]receipt // by key; under mu
}

// A receipt is the first 201 for a key, or zero if there has been none.
type receipt struct {
	body string
	from *harness.Proxy
}

// note returns an error for an answer that no fault excuses.
func (l *ledger) note(from *harness.Proxy, key string, a harness.Answer) error {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.receipts == nil {
		l.receipts = map[string]receipt{}
	}
	first := l.receipts[key]
	if a.Status == http.StatusCreated && first.from == nil {
		first = receipt{a.Body, from}
	}
	l.receipts[key] = first

	switch {
	case a.Status == http.StatusCreated && a.Body != first.body:
		return fmt.Errorf("%s was answered with %s, and then with %s", key, first.body, a.Body)
	case a.Status == http.StatusCreated, a.Err != nil:
	case a.Problem == "in-progress", a.Problem == "outcome-unknown", a.Problem == "store-unavailable":
	case a.Status == http.StatusBadGateway, a.Status == http.StatusGatewayTimeout: // a lost lease ends the upstream request
	default:
		return fmt.Errorf("%s got %+v", key, a)
	}
	return nil
}

func (l *ledger) snapshot() map[string]receipt {
	l.mu.Lock()
	defer l.mu.Unlock()
	return maps.Clone(l.receipts)
}

// audit retries every key until its answer is final.
func (f *fleet) audit() {
	alive := map[*harness.Proxy]bool{}
	for i := range replicas {
		alive[f.proxy(i)] = true
	}
	receipts, doubts := f.ledger.snapshot(), 0
	for key, first := range receipts {
		// Only a proxy that died can have taken an answer with it, unrecorded.
		mayDoubt := !alive[first.from]
		var last harness.Answer
		harness.Eventually(f.t, "the final answer for "+key, func() bool {
			last = f.order(f.proxy(direct), key)
			return last.Status == http.StatusCreated || (mayDoubt && last.Problem == "outcome-unknown")
		})
		if runs := f.upstream.Runs(key); runs > 1 || (runs == 0 && last.Status == http.StatusCreated) {
			f.t.Errorf("%s ran %d times, and gets %+v", key, runs, last)
		}
		if last.Status != http.StatusCreated {
			doubts++
		}
	}
	f.t.Logf("%d keys, %d in doubt", len(receipts), doubts)
}
