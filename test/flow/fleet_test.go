package flow_test

import (
	"context"
	"fmt"
	"maps"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/onceward/onceward/flow"
	"github.com/onceward/onceward/test/harness"
)

// A fleet is two shops on one database, and the provider that they share.
type fleet struct {
	scene
	provider *provider
	observer replica
	flows    map[string]*flow.Flow[order, string] // paused
	orders   shopOrders
	random   *rand.Rand
	dir      string
	started  int
	shops    map[string]*harness.Child // by process
	killed   []string
	faults   []time.Time
}

func (s scene) startFleet(reconcile bool) *fleet {
	f := &fleet{
		scene: s, provider: s.startProvider(rand.New(rand.NewPCG(*seed, 1))), observer: s.replica(),
		flows: map[string]*flow.Flow[order, string]{}, random: rand.New(rand.NewPCG(*seed, 2)), dir: s.TempDir(), shops: map[string]*harness.Child{},
	}
	s.makeBooks(f.observer)
	for _, name := range []string{lasting, brief} {
		opened, err := flow.Open[order, string](s.Context(), f.observer.Guard, name, nil, flow.Paused())
		s.must(err)
		s.Cleanup(func() { opened.Close() })
		f.flows[name] = opened
	}
	f.orders = shopOrders{Database: s.database, Provider: f.provider.url, Reconcile: reconcile}
	if s.database.Server != nil && !strings.Contains(s.database.DSN, s.database.Server.Addr) {
		// PgBouncer has four connections, and a flow's transaction can need a second one to read
		// through. This leaves each shop one transaction at a time, so that they cannot take all four.
		f.orders.Pool = 3
	}
	s.Cleanup(func() {
		if s.Failed() {
			f.logUnfinished()
		}
	})
	f.startShop()
	f.startShop()
	return f
}

func (f *fleet) startShop() {
	f.started++
	f.orders.Process = fmt.Sprint("shop-", f.started)
	f.orders.Log = filepath.Join(f.dir, f.orders.Process)
	f.shops[f.orders.Process] = harness.StartChild(f, "shop", f.orders)
}

// catch returns the first request that comes once about so many orders are stored. A fault at
// that moment is sure to hit one step in flight, and finds the shop's other flows anywhere.
func (f *fleet) catch(about int) heldRequest {
	f.Helper()
	f.spareOldFlows()
	about -= f.random.IntN(callers)
	f.eventually("more orders are stored", func() bool { return f.provider.stored() >= about })
	for {
		r := receive(f.scene, f.provider.held)
		if f.shops[r.process] != nil {
			f.faults = append(f.faults, time.Now())
			return r
		}
		r.arrives <- true // its sender has been killed already
	}
}

// spareOldFlows waits for the flows that have lived through three faults. One whose process
// dies five times in a row is taken for the cause, and set aside for an operator.
func (f *fleet) spareOldFlows() {
	f.Helper()
	if len(f.faults) < 3 {
		return
	}
	f.provider.intake.Lock()
	defer f.provider.intake.Unlock()
	for _, opened := range f.flows {
		f.eventually("the older flows have ended", func() bool {
			for oldest, err := range opened.List(f.Context()) {
				f.must(err)
				return oldest.Started.After(f.faults[len(f.faults)-3])
			}
			return true
		})
	}
}

// settle ends the orders, and waits until every flow that is unfinished may stay so.
func (f *fleet) settle(mayStay func(flow.Entry) bool) (left []flow.Entry) {
	f.Helper()
	f.eventually("every caller has its answer", func() bool { return f.provider.closeOrders(slices.Collect(maps.Keys(f.shops))) })
	f.eventually("the flows have settled", func() bool {
		time.Sleep(200 * time.Millisecond) // a listing takes much work from the server
		left = f.unfinished()
		return !slices.ContainsFunc(left, func(e flow.Entry) bool { return !mayStay(e) })
	})
	return left
}

// kill replaces the shop that sent a request, which may or may not arrive.
func (f *fleet) kill(r heldRequest) {
	f.shops[r.process].Kill()
	delete(f.shops, r.process)
	r.arrives <- f.random.IntN(2) == 0
	f.killed = append(f.killed, r.process)
	f.startShop()
}

// pause freezes the shop that sent a request, which arrives when it wakes. The other shop
// meanwhile takes over its flows, and no new orders.
func (f *fleet) pause(r heldRequest) {
	f.provider.intake.Lock()
	defer f.provider.intake.Unlock()
	resume := f.shops[r.process].Pause()
	time.Sleep(shopLease * 3 / 2)
	r.arrives <- true
	resume()
}

func (f *fleet) unfinished() (entries []flow.Entry) {
	for _, opened := range f.flows {
		for e, err := range opened.List(f.Context()) {
			f.must(err)
			entries = append(entries, e)
		}
	}
	return entries
}

func (f *fleet) logUnfinished() {
	for _, opened := range f.flows {
		for e, err := range opened.List(context.WithoutCancel(f.Context())) {
			f.Logf("%s is %s after %d attempts: %s (%v)", e.Key, e.State, e.Attempts, e.Reason, err)
		}
	}
}

// lastAttempts returns, for each flow that a process began, the records that its last attempt ended.
func (f *fleet) lastAttempts(process string) map[string][]string {
	text, err := os.ReadFile(filepath.Join(f.dir, process))
	f.must(err)
	ended := map[string][]string{}
	for line := range strings.Lines(string(text)) {
		verb, key, _ := strings.Cut(strings.TrimSpace(line), " ")
		if of, _, isStep := strings.Cut(key, "#"); isStep {
			ended[of] = append(ended[of], key)
		} else if verb == "began" {
			ended[key] = nil
		}
	}
	return ended
}
