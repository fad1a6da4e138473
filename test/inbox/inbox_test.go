// Package inbox sends webhooks to two real proxies, while they are killed and their upstream stops and starts.
package inbox

import (
	"context"
	"flag"
	"math/rand/v2"
	"net/http"
	"os"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/onceward/onceward/test/harness"
)

func TestMain(m *testing.M) { os.Exit(harness.SlowMain(m)) }

var seed = flag.Uint64("seed", 1, "decides the order of the deliveries, and the faults")

const (
	events, senders = 10_000, 32
	// The upstream starts or stops between two stages, and a proxy is killed in each.
	stages = 8
	// inFlight is how many deliveries one proxy makes at once.
	inFlight = 16
)

type delivery struct{ event, proxy int }

// plan has every event once, and a third of them twice. Half of the copies come straight
// after the first, and so race with it, and the others at any later time.
func plan(random *rand.Rand) []delivery {
	var turns [events][]delivery
	for event := range events {
		turns[event] = append(turns[event], delivery{event, random.IntN(2)})
		if event%3 == 0 {
			turn := event + random.IntN(2)*random.IntN(events-event)
			turns[turn] = append(turns[turn], delivery{event, random.IntN(2)})
		}
	}
	return slices.Concat(turns[:]...)
}

// A sender tries each delivery once, whatever comes of it, as GitHub does.
type sender struct {
	fleet           *fleet
	client          *http.Client
	acknowledged    [events]atomic.Bool
	tried, answered atomic.Int32
}

// sendAmid makes the deliveries, and calls fault once so many of them have been tried.
func (s *sender) sendAmid(deliveries []delivery, after int, fault func()) {
	t := s.fleet.t
	ctx, cancel := context.WithCancel(t.Context())
	var load sync.WaitGroup
	defer load.Wait()
	defer cancel()
	moment := s.tried.Load() + int32(after)
	var next atomic.Int32
	for range senders {
		load.Go(func() {
			for i := int(next.Add(1) - 1); i < len(deliveries); i = int(next.Add(1) - 1) {
				d := deliveries[i]
				switch status := post(ctx, s.client, s.fleet.url(d.proxy), d.event); status {
				case http.StatusOK:
					s.acknowledged[d.event].Store(true)
					s.answered.Add(1)
				case 0, http.StatusServiceUnavailable: // a kill, or a store that a busy machine has slowed
				default:
					t.Errorf("event %d got %d", d.event, status)
				}
				s.tried.Add(1)
			}
		})
	}
	harness.Eventually(t, "deliveries to be tried", func() bool { return s.tried.Load() >= moment })
	fault()
	load.Wait()
}

func TestEveryAcknowledgedEventArrivesThroughKillsAndOutages(t *testing.T) {
	random := rand.New(rand.NewPCG(*seed, 0))
	f := startFleet(t)
	s := &sender{fleet: f, client: &http.Client{Timeout: harness.Patience, Transport: &http.Transport{MaxIdleConnsPerHost: senders}}}
	defer s.client.CloseIdleConnections()

	deliveries := plan(random)
	kills, stops := 0, 0
	for stage := range slices.Chunk(deliveries, len(deliveries)/stages+1) {
		s.sendAmid(stage, random.IntN(len(stage)), func() { f.restartProxy(random.IntN(2)) })
		kills++
		if f.upstream.server != nil {
			f.strike(f.upstream.stop)
			stops++
			continue
		}
		before := f.upstream.total.Load()
		f.upstream.start()
		harness.Eventually(t, "arrivals", func() bool { return f.upstream.total.Load() > before })
	}
	f.upstream.start()
	for left := f.queued(); left > 0; left = f.queued() {
		harness.Eventually(t, "the inbox to shrink", func() bool {
			time.Sleep(100 * time.Millisecond)
			return f.queued() < left
		})
	}

	var acknowledged, arrived, repeats int
	var lost, doubled []int
	for event := range events {
		arrivals := f.upstream.arrivals[event].Load()
		if s.acknowledged[event].Load() {
			acknowledged++
		}
		switch {
		case arrivals == 0 && s.acknowledged[event].Load():
			lost = append(lost, event)
		case arrivals > 1+f.cuts[event]:
			doubled = append(doubled, event)
		}
		arrived += min(int(arrivals), 1)
		repeats += max(int(arrivals)-1, 0)
	}
	t.Logf("seed %d, %d kills, %d stops: %d of %d deliveries got a 200, for %d of %d events; %d events arrived, with %d repeats",
		*seed, kills, stops, s.answered.Load(), len(deliveries), acknowledged, events, arrived, repeats)
	if len(lost) > 0 {
		t.Errorf("%d events got a 200 and never arrived, such as %d", len(lost), lost[0])
	}
	if len(doubled) > 0 {
		t.Errorf("%d events were repeated with no fault in their flight, such as %d", len(doubled), doubled[0])
	}
	if most := (kills + 2*stops) * inFlight; repeats > most {
		t.Errorf("%d repeats, but the faults can have cut only %d deliveries", repeats, most)
	}
	if acknowledged < events/2 {
		t.Error("too few events got a 200 for this to prove anything")
	}
}
