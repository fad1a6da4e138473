package storetest

import (
	"bytes"
	"context"
	"fmt"
	"math/rand/v2"
	"runtime"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/onceward/onceward"
)

type record = onceward.Record

// absent is the zero Record.
var absent record

// A probe is one check's access to the store. Its methods end the calling
// goroutine at a failure, as t.Fatal does, and may be used from any.
type probe struct {
	ctx     context.Context
	store   onceward.Store
	work    Work   // for the rules of transactions
	name    string // every name that the check uses starts with this
	failure atomic.Pointer[error]
}

func (p *probe) failf(format string, args ...any) {
	p.failure.CompareAndSwap(nil, new(fmt.Errorf(format, args...)))
	runtime.Goexit()
}

// run starts n calls of fn at one moment, and returns the first failure.
func (p *probe) run(n int, fn func(i int)) error {
	var wg sync.WaitGroup
	start := make(chan struct{})
	for i := range n {
		wg.Go(func() {
			<-start
			fn(i)
		})
	}
	close(start)
	wg.Wait()
	if err := p.failure.Load(); err != nil {
		return *err
	}
	return nil
}

func (p *probe) together(n int, fn func(i int)) {
	if p.run(n, fn) != nil {
		runtime.Goexit()
	}
}

// fresh returns a record that is not yet written.
func (p *probe) fresh(key string) record { return revise(record{Name: p.name, Key: key}) }

// revise returns rec with a new version and new data.
func revise(rec record) record {
	rec.Version = max(rand.Uint64(), 1)
	rec.Data = fmt.Appendf(nil, "data of %x", rec.Version)
	return rec
}

func withTTL(rec record, ttl time.Duration) record {
	rec.TTL = ttl
	return rec
}

func (p *probe) get(rec record) record {
	got, err := p.store.Get(p.ctx, rec.Name, rec.Key)
	if err != nil {
		p.failf("Get of %s failed: %w", describe(rec), err)
	}
	return got
}

func (p *probe) swap(old uint64, rec record) record {
	got, err := p.store.Swap(p.ctx, old, rec)
	if err != nil {
		p.failf("Swap from version %#x to %s failed: %w", old, describe(rec), err)
	}
	return got
}

// write is a Swap that must take effect.
func (p *probe) write(old uint64, rec record) record {
	p.want(fmt.Sprintf("Swap from the live version %#x", old), p.swap(old, rec), rec)
	return rec
}

func (p *probe) delete(rec record, version uint64) bool {
	deleted, err := p.store.Delete(p.ctx, rec.Name, rec.Key, version)
	if err != nil {
		p.failf("Delete of %s failed: %w", describe(rec), err)
	}
	return deleted
}

func (p *probe) wantDelete(what string, rec record, version uint64, want bool) {
	if got := p.delete(rec, version); got != want {
		p.failf("Delete %s reported %t, want %t", what, got, want)
	}
}

type identity struct{ name, key string }

func identify(rec record) identity { return identity{rec.Name, rec.Key} }

// list returns the check's own records in a whole listing. It calls between, if
// set, with each page that has a successor.
func (p *probe) list(q onceward.Query, between func(page []record)) map[identity]record {
	found := map[identity]record{}
	for cursor := ""; ; {
		page, next, err := p.store.List(p.ctx, q, cursor)
		if err != nil || p.ctx.Err() != nil {
			p.failf("List of %#v failed or did not end, at cursor %q: %v", q, cursor, err)
		}
		for _, rec := range page {
			if q.Name != "" && rec.Name != q.Name || !strings.HasPrefix(rec.Key, q.KeyPrefix) || q.Unfinished && !rec.Unfinished {
				p.failf("List of %#v returned %s, which does not match", q, describe(rec))
			}
			if strings.HasPrefix(rec.Name, p.name) {
				found[identify(rec)] = rec
			}
		}
		cursor = next
		if cursor == "" {
			return found
		}
		if between != nil {
			between(page)
		}
	}
}

// wantList checks that q lists exactly those of the live records that match it.
func (p *probe) wantList(q onceward.Query, live ...record) {
	what, found := fmt.Sprintf("List of %#v", q), p.list(q, nil)
	for _, rec := range live {
		if (q.Name == "" || rec.Name == q.Name) && strings.HasPrefix(rec.Key, q.KeyPrefix) && (rec.Unfinished || !q.Unfinished) {
			p.want(what, found[identify(rec)], rec)
			delete(found, identify(rec))
		}
	}
	for _, extra := range found {
		p.want(what, extra, absent)
	}
}

// want compares all but the age, and lets a TTL be rounded up.
func (p *probe) want(what string, got, want record) {
	sameTTL := got.TTL == want.TTL || want.TTL > 0 && got.TTL > want.TTL && got.TTL-want.TTL < time.Millisecond
	if identify(got) != identify(want) || got.Version != want.Version || got.Unfinished != want.Unfinished ||
		!bytes.Equal(got.Data, want.Data) || !sameTTL || want.Version == 0 && got.Age != 0 {
		p.failf("%s:\n got %s\nwant %s", what, describe(got), describe(want))
	}
}

func describe(rec record) string {
	if rec.Version == 0 && rec.Name == "" && rec.Key == "" && len(rec.Data) == 0 && rec.TTL == 0 && rec.Age == 0 {
		return "no record"
	}
	return fmt.Sprintf("{name %.60q, key %.60q, version %#x, %d bytes %.30q, unfinished %t, TTL %v, age %v}",
		rec.Name, rec.Key, rec.Version, len(rec.Data), rec.Data, rec.Unfinished, rec.TTL, rec.Age)
}
