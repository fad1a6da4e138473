package storetest

import (
	"strconv"
	"sync/atomic"
	"time"
)

const (
	contenders = 8
	rounds     = 20
)

// checkAtomicClaim races for absent keys and for expired ones, which most stores
// claim by another path.
func checkAtomicClaim(p *probe) {
	p.together(rounds/2, func(i int) { p.swap(0, withTTL(p.fresh(strconv.Itoa(2*i)), time.Millisecond)) })
	time.Sleep(time.Millisecond + clockSlack)

	for round := range rounds {
		var sent, got [contenders]record
		p.together(contenders, func(i int) {
			sent[i] = p.fresh(strconv.Itoa(round))
			got[i] = p.swap(0, sent[i])
		})
		var winners []record
		for i := range sent {
			if got[i].Version == sent[i].Version {
				winners = append(winners, sent[i])
			}
		}
		if len(winners) != 1 {
			p.failf("%d of %d concurrent claims of one key won, want 1", len(winners), contenders)
		}
		for _, rec := range got {
			p.want("a concurrent claim", rec, winners[0])
		}
		p.want("Get after concurrent claims", p.get(winners[0]), winners[0])
	}
}

// checkAtomicUpdate races updates alone, updates with deletes, and deletes alone.
func checkAtomicUpdate(p *probe) {
	for round := range rounds {
		base := p.write(0, p.fresh(strconv.Itoa(round)))
		deleters := round % 3 * contenders / 2
		left := make(chan record, contenders) // what each winner left in the store
		p.together(contenders, func(i int) {
			if i < deleters {
				if p.delete(base, base.Version) {
					left <- absent
				}
				return
			}
			switch next := revise(base); p.swap(base.Version, next).Version {
			case next.Version:
				left <- next
			case base.Version:
				p.failf("a Swap lost, yet returned the very version that it was to replace")
			}
		})
		if len(left) != 1 {
			p.failf("%d of %d Swaps and %d Deletes of one version took effect, want 1", len(left), contenders-deleters, deleters)
		}
		p.want("Get after concurrent writes", p.get(base), <-left)
	}
}

// checkClaimDuringDelete uses a key as a lock, so that a claim often meets a
// record that is gone a moment later.
func checkClaimDuringDelete(p *probe) {
	var held atomic.Bool
	p.together(contenders, func(int) {
		for range rounds {
			rec := p.fresh("lock")
			switch p.swap(0, rec).Version {
			case 0:
				p.failf("a claim returned no record while others claimed and deleted its key; it should have tried again")
			case rec.Version:
				if held.Swap(true) {
					p.failf("a claim won while another was live")
				}
				p.want("Get of a claim that won", p.get(rec), rec)
				held.Store(false)
				p.wantDelete("of a claim that won", rec, rec.Version, true)
			}
		}
	})
}
