package storetest

import (
	"bytes"
	"context"
	"math"
	"math/rand/v2"
	"strconv"

	"github.com/onceward/onceward"
)

func checkAbsent(p *probe) {
	rec := p.fresh("k")
	p.want("Get of an unknown key", p.get(rec), absent)
	p.want("Swap of an unknown key from version 7", p.swap(7, rec), absent)
	p.wantDelete("of an unknown key", rec, rec.Version, false)
	p.wantDelete("of an unknown key at version 0", rec, 0, false)
	p.wantList(onceward.Query{Name: p.name})

	p.write(0, rec)
	p.wantDelete("of the live version", rec, rec.Version, true)
	p.want("Get after Delete", p.get(rec), absent)
	p.wantDelete("for the second time", rec, rec.Version, false)
	p.want("Swap from the deleted version", p.swap(rec.Version, revise(rec)), absent)
	p.wantList(onceward.Query{Name: p.name})
	p.write(0, revise(rec))
}

func checkRoundTrip(p *probe) {
	large := make([]byte, 1<<20)
	_, _ = rand.NewChaCha8([32]byte{}).Read(large) // it never fails
	var rewritten record
	for i, data := range [][]byte{nil, []byte("\x00\xff'\"\\ \r\n\x00"), large, {}, {0}} {
		created, next := p.fresh(strconv.Itoa(i)), p.fresh("rewritten")
		created.Data, created.Unfinished = data, i%2 == 0
		next.Data, next.Unfinished = data, i%2 == 1
		p.write(0, created)
		rewritten = p.write(rewritten.Version, next)
		for _, rec := range []record{created, rewritten} {
			p.want("Get", p.get(rec), rec)
			p.want("a Swap that lost", p.swap(0, revise(rec)), rec)
		}
		p.wantList(onceward.Query{Name: p.name}, created, rewritten)
		p.wantDelete("of the live version", created, created.Version, true)
	}
}

func checkStaleVersion(p *probe) {
	first := p.write(0, p.fresh("k"))
	second := p.write(first.Version, revise(first))
	for _, stale := range []uint64{0, first.Version, revise(first).Version} {
		loser := withTTL(revise(first), 1)
		loser.Unfinished = true
		p.want("Swap from a version that is not live", p.swap(stale, loser), second)
		p.wantDelete("of a version that is not live", second, stale, false)
		p.want("Get after writes that lost", p.get(second), second)
	}
}

func checkResend(p *probe) {
	first := p.write(0, p.fresh("k"))
	p.want("a claim sent again", p.swap(0, first), first)
	second := p.write(first.Version, revise(first))
	p.want("an update sent again", p.swap(first.Version, second), second)
	third := p.write(second.Version, revise(second))
	p.want("a late copy of the claim", p.swap(0, first), third)
	p.want("a late copy of the update", p.swap(first.Version, second), third)
	p.want("Get after the copies", p.get(third), third)

	twin := p.fresh("twin")
	p.together(contenders, func(int) { p.want("one of several copies of a claim", p.swap(0, twin), twin) })
}

func checkWideVersions(p *probe) {
	var old uint64
	for _, version := range []uint64{1, 1 << 32, 1<<53 + 1, math.MaxInt64, 1 << 63, 1<<63 + 1, math.MaxUint64} {
		rec := p.fresh("k")
		rec.Version = version
		p.write(old, rec)
		for _, bit := range []int{0, 31, 32, 63} {
			near := version ^ 1<<bit
			p.want("Swap from a version that is one bit off", p.swap(near, revise(rec)), rec)
			p.wantDelete("of a version that is one bit off", rec, near, false)
		}
		p.want("Get", p.get(rec), rec)
		p.wantList(onceward.Query{Name: p.name}, rec)
		old = version
	}
	p.wantDelete("of the live version", p.fresh("k"), old, true)
}

func checkNoAliasing(p *probe) {
	var rec record
	for range 2 { // a claim, then an update
		given := p.fresh("k")
		old := rec.Version
		rec, rec.Data = given, bytes.Clone(given.Data)
		returned := p.swap(old, given)
		clear(given.Data)
		p.want("Get after the caller changed the data that it wrote", p.get(rec), rec)
		clear(returned.Data)
		p.want("Get after the caller changed the data from its Swap", p.get(rec), rec)
	}
	clear(p.get(rec).Data)
	p.want("Get after the caller changed the data from Get", p.get(rec), rec)
	clear(p.swap(0, revise(rec)).Data)
	p.want("Get after the caller changed the data from a Swap that lost", p.get(rec), rec)
	clear(p.list(onceward.Query{Name: p.name}, nil)[identify(rec)].Data)
	p.want("Get after the caller changed the data from List", p.get(rec), rec)
}

func checkEndedContext(p *probe) {
	ended, cancel := context.WithCancel(p.ctx)
	cancel()
	notDone := func(err error) bool { return onceward.Classify(ended, err) == onceward.StateAbsent }

	rec := p.fresh("swapped")
	if _, err := p.store.Swap(ended, 0, rec); err == nil {
		p.want("Get after a Swap that succeeded though its context had ended", p.get(rec), rec)
	} else if notDone(err) {
		p.want("Get after a Swap that was not done", p.get(rec), absent)
	}

	rec = p.write(0, p.fresh("deleted"))
	if got, err := p.store.Get(ended, rec.Name, rec.Key); err == nil {
		p.want("a Get that succeeded though its context had ended", got, rec)
	}
	if _, err := p.store.Delete(ended, rec.Name, rec.Key, rec.Version); err == nil {
		p.want("Get after a Delete that succeeded though its context had ended", p.get(rec), absent)
	} else if notDone(err) {
		p.want("Get after a Delete that was not done", p.get(rec), rec)
	}
}
