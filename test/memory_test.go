//go:build linux && !race

// The race detector would multiply the memory that these tests measure.

package test

import (
	"bytes"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/onceward/onceward/test/harness"
)

// A crowd is many clients that send one large JSON body at once, each with its own key.
type crowd struct {
	clients, bodySize, answerSize int
	mayBeRefused                  bool
}

func (c crowd) startUpstream(t *testing.T) (url string, runs *atomic.Int32) {
	if testing.Short() {
		t.Skip("it moves gigabytes")
	}
	answer := bytes.Repeat([]byte("y"), c.answerSize)
	runs = new(atomic.Int32)
	upstream := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		_, _ = io.Copy(io.Discard, r.Body)
		if r.URL.Path == "/large" {
			runs.Add(1)
			_, _ = w.Write(answer)
		}
	}))
	t.Cleanup(upstream.Close)
	return upstream.URL, runs
}

// press returns how many clients got their whole answer. Small orders go on meanwhile.
func (c crowd) press(t *testing.T, p *harness.Proxy) int32 {
	body := fmt.Sprintf(`{"b":"%s","a":1}`, strings.Repeat("x", c.bodySize-14))
	var served atomic.Int32
	var clients, small sync.WaitGroup
	for i := range c.clients {
		clients.Go(func() {
			switch problem, size, err := postLarge(t, p, fmt.Sprint(i), body); {
			case err == nil && problem == "" && size == int64(c.answerSize):
				served.Add(1)
			case c.mayBeRefused && (problem == "overloaded" || problem == "body-unreadable"): // the latter is --body-timeout
			default:
				t.Errorf("client %d got %d bytes, the problem %q, and the error %v", i, size, problem, err)
			}
		})
	}
	var over atomic.Bool
	var took []time.Duration
	small.Go(func() {
		for ; !over.Load() || took == nil; time.Sleep(20 * time.Millisecond) {
			start := time.Now()
			if a := p.Order(fmt.Sprint("small-", start.UnixNano())); a.Status != http.StatusOK {
				t.Errorf("a small request got %+v", a)
			}
			took = append(took, time.Since(start))
		}
	})
	clients.Wait()
	over.Store(true)
	small.Wait()

	peak := p.PeakMemory() / 1e6
	slices.Sort(took)
	t.Logf("%d of %d served in %d MB; %d small requests took a median of %v, and at most %v",
		served.Load(), c.clients, peak, len(took), took[len(took)/2], took[len(took)-1])
	if peak > 700 {
		t.Errorf("the proxy took %d MB, want at most 700", peak)
	}
	return served.Load()
}

func postLarge(t *testing.T, p *harness.Proxy, key, body string) (problem string, size int64, err error) {
	r, err := http.NewRequestWithContext(t.Context(), http.MethodPost, p.URL+"/large", strings.NewReader(body))
	if err != nil {
		return "", 0, err
	}
	r.Host, r.Close = "shop.test", true
	r.Header.Set("Idempotency-Key", key)
	r.Header.Set("Content-Type", "application/json")
	res, err := http.DefaultClient.Do(r)
	if err != nil {
		return "", 0, err
	}
	defer res.Body.Close()
	size, err = io.Copy(io.Discard, res.Body)
	return res.Header.Get("Onceward-Problem"), size, err
}

func TestLargeRequestsAndTheirReplaysAreAllServedWithinTheMemoryBudget(t *testing.T) {
	c := crowd{clients: 48, bodySize: 7 << 20, answerSize: 7 << 20}
	upstream, runs := c.startUpstream(t)
	store := harness.SQLite(t)
	c.press(t, harness.StartProxy(t, upstream, store))
	c.press(t, harness.StartProxy(t, upstream, store))
	if runs.Load() != 48 {
		t.Errorf("the upstream ran %d times for 48 keys", runs.Load())
	}
}

func TestFiveHundredUploadsStayWithinTheMemoryBudget(t *testing.T) {
	c := crowd{clients: 500, bodySize: 10 << 20, answerSize: 2, mayBeRefused: true}
	upstream, runs := c.startUpstream(t)
	served := c.press(t, harness.StartProxy(t, upstream, harness.SQLite(t)))
	if served == 0 || served != runs.Load() {
		t.Errorf("%d clients were served, and the upstream ran %d times", served, runs.Load())
	}
}
