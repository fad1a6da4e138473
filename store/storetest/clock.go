package storetest

import (
	"math"
	"strconv"
	"time"

	"github.com/onceward/onceward"
)

// No check here assumes that the machine is quick: each bound comes from times
// taken on both sides of a call, so a stall only widens it.
const (
	// clockSlack allows for a store's clock that ticks coarsely.
	clockSlack = 20 * time.Millisecond
	shortWhile = 100 * time.Millisecond
)

func checkAge(p *probe) {
	var old uint64
	for _, ttl := range []time.Duration{0, time.Hour} { // a claim, then an update
		rec := withTTL(p.fresh("k"), ttl)
		rec.Age = time.Minute // to be ignored
		sent := time.Now()
		var written time.Time
		wantAge := func(what string, read func() record) {
			var least time.Duration
			if !written.IsZero() {
				least = max(time.Since(written)-clockSlack, 0)
			}
			got := read()
			most := time.Since(sent) + clockSlack
			p.want(what, got, rec)
			if got.Age < least || got.Age > most {
				p.failf("%s gave the age %v, want %v to %v", what, got.Age, least, most)
			}
		}
		wantAge("a Swap that won", func() record { return p.swap(old, rec) })
		written = time.Now()
		wantAge("Get just after a write", func() record { return p.get(rec) })
		time.Sleep(shortWhile)
		wantAge("a Swap that lost", func() record { return p.swap(0, revise(rec)) })
		wantAge("Get", func() record { return p.get(rec) })
		wantAge("List", func() record { return p.list(onceward.Query{Name: p.name}, nil)[identify(rec)] })
		old = rec.Version
	}
}

// checkExpiry gives each method a record of its own, since one method may clear
// away what another would have shown.
func checkExpiry(p *probe) {
	const ttl = 50 * time.Millisecond
	expiring := func(key string, old uint64, ttl time.Duration) record {
		rec := withTTL(p.fresh(key), ttl)
		rec.Unfinished = true
		got := p.swap(old, rec)
		if old == 0 {
			p.want("a claim with a short TTL", got, rec)
		}
		return rec
	}
	kept := p.write(0, withTTL(p.fresh("kept"), time.Hour))
	read, updated := expiring("read", 0, ttl), expiring("updated", 0, ttl)
	deleted, claimed := expiring("deleted", 0, ttl), expiring("claimed", 0, ttl)
	instant := expiring("instant", 0, time.Nanosecond)
	shortened := expiring("shortened", p.write(0, p.fresh("shortened")).Version, ttl)
	expiring("listed", 0, ttl)
	time.Sleep(ttl + clockSlack)

	p.want("Get of an expired record", p.get(read), absent)
	p.want("Get of a record with a TTL of 1ns", p.get(instant), absent)
	p.want("Get of a record whose rewrite gave it a TTL", p.get(shortened), absent)
	p.want("Swap from an expired version", p.swap(updated.Version, revise(updated)), absent)
	p.wantDelete("of an expired record", deleted, deleted.Version, false)
	claimed = p.write(0, p.fresh(claimed.Key))
	p.wantList(onceward.Query{Name: p.name, Unfinished: true})
	p.wantList(onceward.Query{Name: p.name}, kept, claimed)
}

func checkRewriteResetsTTL(p *probe) {
	// A rewrite has to land before the record expires. If the machine was too slow
	// for that, the check starts again with more time.
	for ttl := 2 * shortWhile; !rewriteInTime(p, ttl); {
		ttl *= 2
	}
}

func rewriteInTime(p *probe, ttl time.Duration) bool {
	created := time.Now()
	var recs []record
	for i := range 3 {
		recs = append(recs, p.write(0, withTTL(p.fresh(ttl.String()+strconv.Itoa(i)), ttl)))
	}
	time.Sleep(ttl / 2)

	rewritten := time.Now()
	for i, nextTTL := range []time.Duration{0, time.Hour, ttl} {
		next := withTTL(revise(recs[i]), nextTTL)
		got := p.swap(recs[i].Version, next)
		if got.Version == 0 && time.Since(created) > ttl-clockSlack {
			return false
		}
		p.want("Swap of a record within its TTL", got, next)
		recs[i] = next
	}

	for {
		late := time.Since(rewritten) > ttl+time.Minute
		if p.get(recs[2]).Version == 0 {
			break
		}
		if late {
			p.failf("a record rewritten with a TTL of %v was still there a minute after that", ttl)
		}
		time.Sleep(ttl / 20)
	}
	if lived := time.Since(rewritten); lived < ttl-clockSlack {
		p.failf("a record rewritten with a TTL of %v was gone after %v", ttl, lived)
	}
	p.want("Get, past its first TTL, of a record rewritten with none", p.get(recs[0]), recs[0])
	p.want("Get, past its first TTL, of a record rewritten with a longer one", p.get(recs[1]), recs[1])
	return true
}

func checkHugeTTL(p *probe) {
	const century = 100 * 365 * 24 * time.Hour
	for _, ttl := range []time.Duration{century, math.MaxInt64 - time.Hour, math.MaxInt64} {
		rec := withTTL(p.fresh(ttl.String()), ttl)
		p.swap(0, rec)
		listed := p.list(onceward.Query{Name: p.name}, nil)[identify(rec)]
		for _, got := range []record{p.get(rec), p.swap(0, revise(rec)), listed} {
			if got.TTL >= century { // the longest cannot be rounded up, so any that is long will do
				got.TTL = ttl
			}
			p.want("a read of a record with a huge TTL", got, rec)
			if got.Age < 0 || got.Age > ruleTimeout {
				p.failf("a new record with a TTL of %v has the age %v", ttl, got.Age)
			}
		}
	}
}
