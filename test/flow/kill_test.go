package flow_test

import (
	"errors"
	"slices"
	"strings"

	"github.com/onceward/onceward"
	"github.com/onceward/onceward/flow"
)

func everyFlowEnds(s scene) { endFlows(s, *flows) }

func endFlows(s scene, flows int) {
	f := s.startFleet(true)
	faults := min(3+flows/250, 8)
	pauseAt, paused := f.random.IntN(faults), ""
	for i := range faults {
		if r := f.catch(flows * (i + 1) / (faults + 1)); i == pauseAt {
			f.pause(r)
			paused = r.process
		} else {
			f.kill(r)
		}
	}
	s.eventually("enough orders are stored", func() bool { return f.provider.stored() >= flows })
	f.settle(func(flow.Entry) bool { return false })
	s.drain(f.flows[brief]) // its records get their TTL after its end
	f.checkOrders(nil)

	// A process that wakes can write a record which has expired meanwhile, and nothing gives that a TTL.
	excused := f.lastAttempts(paused)
	for _, e := range s.records(f.observer, brief) {
		if _, ok := excused[flowOf(e.Key)]; e.ExpiresIn == 0 && !ok {
			s.Errorf("a record of a flow with a TTL is kept for ever: %+v", e)
		}
	}
}

func onlyStepsInFlightPark(s scene) {
	const flows, kills = 150, 3
	f := s.startFleet(false)
	for i := range kills {
		f.kill(f.catch(flows * (i + 1) / (kills + 1)))
	}
	s.eventually("enough orders are stored", func() bool { return f.provider.stored() >= flows })
	var attempts []map[string][]string
	for _, process := range f.killed {
		attempts = append(attempts, f.lastAttempts(process))
	}
	// On a busy machine a lease can lapse while its step runs. That flow is parked only until the step ends.
	parked := f.settle(func(e flow.Entry) bool {
		doubts := inDoubt(e)
		return e.State == flow.StateParked && len(doubts) == 1 && slices.ContainsFunc(attempts, func(last map[string][]string) bool {
			ended, began := last[e.Key]
			return began && !slices.Contains(ended, doubts[0].key)
		})
	})
	if len(parked) == 0 {
		s.Error("each kill had a step in flight, and no flow is parked")
	}
	doubted := map[string]string{}
	for _, e := range parked {
		doubted[e.Key] = inDoubt(e)[0].what
	}
	f.checkOrders(doubted)
}

// A doubt is a step or an undo, with the key of its record.
type doubt struct{ what, key string }

func inDoubt(e flow.Entry) (doubts []doubt) {
	undoOf := map[string]string{"reserve": "release", "book": "unbook", "charge": "refund"}
	for _, step := range e.Steps {
		for what, record := range map[string]onceward.Entry{step.Name: step.Record, undoOf[step.Name]: step.Undo} {
			if record.State == onceward.StateInDoubt {
				doubts = append(doubts, doubt{what, record.Key})
			}
		}
	}
	return doubts
}

// checkOrders compares each order with its effects. doubted has what each parked flow is parked at.
func (f *fleet) checkOrders(doubted map[string]string) {
	for process, shop := range f.shops {
		select {
		case <-shop.Exited:
			f.Errorf("%s ended by itself", process)
		default:
			shop.Kill()
		}
	}
	p := f.provider
	p.mu.Lock()
	defer p.mu.Unlock()
	effects, counts := byFlow(append(f.readBooks(f.observer), p.effects...)), map[string]int{}
	for _, o := range p.orders {
		counts[f.checkOrder(o, p.outcomes[o.Key], effects[o.Key], doubted[o.Key])]++
	}
	f.Logf("%s: %v", f.Name(), counts)
	f.Logf("seed %d, %d kills, %d effects at the provider; it found %d in doubt, denied %d, and refused %d that came after that",
		*seed, len(f.killed), len(p.effects), p.counts.found, p.counts.notFound, p.counts.late)
}

// checkOrder returns how the order ended.
func (f *fleet) checkOrder(o order, told string, did []string, doubted string) string {
	want, wantTold, end := o.effects(), receipt(o, "ship"), flow.StateDone
	if o.Declined != "" {
		wantTold, end = o.Declined+" declined", flow.StateUndone
	}
	if o.Entry == inCommittedTx {
		want = slices.Insert(want, 0, "order")
	}
	result, err := f.flows[o.Flow].Result(f.Context(), o.Key)
	forgotten := errors.Is(err, flow.ErrNotFound)
	if onceward.IsPermanent(err) {
		result = err.Error()
	}

	switch {
	case forgotten && told == unknown && len(did) == 0:
		return "never stored"
	case o.Entry == inRolledBackTx:
		f.Errorf("%+v was rolled back, and did %q: %v", o, did, err)
	case told != unknown && told != stored && told != wantTold:
		f.Errorf("the caller of %+v was told %q", o, told)
	case doubted != "":
		end = flow.StateParked
		if !stopsAt(o, want, did, doubted) {
			f.Errorf("%+v is parked at %s, and did %q", o, doubted, did)
		}
	case !slices.Equal(did, want):
		f.Errorf("%+v did %q, want %q", o, did, want)
	case result != wantTold && (!forgotten || o.Flow != brief):
		f.Errorf("%+v has the result %q, %v", o, result, err)
	}
	return string(end)
}

// stopsAt reports whether a flow did all that comes before the doubted effect, perhaps that too, and no more.
func stopsAt(o order, want, did []string, doubted string) bool {
	if doubted == o.Declined { // which has no effect, and comes where the undos begin
		return slices.Equal(did, want[:slices.IndexFunc(want, func(what string) bool { return what == "refund" || what == "unbook" })])
	}
	at := slices.Index(want, doubted)
	return at >= 0 && (slices.Equal(did, want[:at]) || slices.Equal(did, want[:at+1]))
}

// flowOf takes the key of a flow's record, or of a step's.
func flowOf(recordKey string) string {
	key, _, _ := strings.Cut(recordKey, "#")
	return key
}
