package storetest

import (
	"fmt"

	"github.com/onceward/onceward"
)

func checkQuery(p *probe) {
	var recs []record
	for _, name := range []string{p.name, p.name + "x"} {
		for i, key := range []string{"a", "ab", "abc", "ac", "b", "bab"} {
			recs = append(recs, p.write(0, revise(record{Name: name, Key: key, Unfinished: i%2 == 0})))
		}
	}
	for _, name := range []string{"", p.name, p.name + "x", p.name + "y"} {
		for _, prefix := range []string{"", "ab", "abcd"} {
			p.wantList(onceward.Query{Name: name, KeyPrefix: prefix}, recs...)
			p.wantList(onceward.Query{Name: name, KeyPrefix: prefix, Unfinished: true}, recs...)
		}
	}
	for _, name := range []string{"", p.name} { // a store may list more than the whole key, but no less
		found := p.list(onceward.Query{Name: name, KeyPrefix: recs[1].Key, WholeKey: true}, func([]record) {})
		p.want("List of a whole key", found[identify(recs[1])], recs[1])
	}
}

func checkUnfinished(p *probe) {
	wantListed := func(live ...record) {
		p.wantList(onceward.Query{Unfinished: true}, live...)
		p.wantList(onceward.Query{Name: p.name, Unfinished: true}, live...)
	}
	var rec record
	for _, unfinished := range []bool{true, true, false, false, true} {
		next := p.fresh("k")
		next.Unfinished = unfinished
		rec = p.write(rec.Version, next)
		wantListed(rec)

		loser := revise(rec)
		loser.Unfinished = !unfinished
		p.swap(0, loser)
		wantListed(rec)
	}
	p.wantDelete("of the live version", rec, rec.Version, true)
	wantListed()
	wantListed(p.write(0, p.fresh("k")))
}

func checkPaging(p *probe) {
	recs := make([]record, 1200)
	p.each(len(recs), func(i int) {
		// Two names, and keys that are not text, so that a cursor has to carry both.
		rec := revise(record{Name: p.name, Key: fmt.Sprintf("k\x00\xff:%d", i), Unfinished: i%10 != 0})
		if i%12 == 1 {
			rec.Name += "x"
		}
		recs[i] = p.write(0, rec)
	})
	for _, q := range []onceward.Query{{}, {Unfinished: true}, {Name: p.name}, {Name: p.name, KeyPrefix: "k\x00"}} {
		p.wantList(q, recs...)
	}

	// Deleting what was listed, as an operator's purge does, must not hide the rest.
	found := p.list(onceward.Query{Name: p.name}, func(page []record) {
		if len(page) > 0 {
			p.delete(page[0], page[0].Version)
			p.delete(page[len(page)-1], page[len(page)-1].Version)
		}
	})
	for _, rec := range recs {
		if rec.Name == p.name {
			p.want("List, while records already listed were deleted", found[identify(rec)], rec)
		}
	}
}
