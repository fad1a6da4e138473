package deferral

import (
	"cmp"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"
)

// An index says which of a journal's events are worth reading for a call, or for a list
// of failures. A journal can only be asked for an id. What an event is, and in which
// state, is always read from the journal.
type index struct {
	mu     sync.Mutex // owns the rest
	byCall map[Call][]*entry
	failed map[*entry]bool // those whose last attempt failed for good
}

type entry struct {
	call     Call
	id       string
	accepted time.Time
}

func (x *index) add(id string, r *request) {
	x.mu.Lock()
	defer x.mu.Unlock()
	x.byCall[r.Call] = append(x.byCall[r.Call], &entry{call: r.Call, id: id, accepted: r.accepted})
}

func (x *index) remove(c Call, id string) {
	x.update(c, id, func(e *entry) {
		delete(x.failed, e)
		x.byCall[c] = slices.DeleteFunc(x.byCall[c], func(other *entry) bool { return other == e })
		if len(x.byCall[c]) == 0 {
			delete(x.byCall, c)
		}
	})
}

func (x *index) markFailed(c Call, id string) {
	x.update(c, id, func(e *entry) { x.failed[e] = true })
}

func (x *index) markRunning(c Call, id string) {
	x.update(c, id, func(e *entry) { delete(x.failed, e) })
}

// update calls change under mu, if there is such an entry.
func (x *index) update(c Call, id string, change func(*entry)) {
	x.mu.Lock()
	defer x.mu.Unlock()
	if i := slices.IndexFunc(x.byCall[c], func(e *entry) bool { return e.id == id }); i >= 0 {
		change(x.byCall[c][i])
	}
}

func (x *index) of(c Call) []*entry {
	x.mu.Lock()
	defer x.mu.Unlock()
	return slices.Clone(x.byCall[c])
}

// candidates returns, oldest first, the entries under keyPrefix that may be in state s.
func (x *index) candidates(s state, keyPrefix string) (found []*entry) {
	x.mu.Lock()
	if s == failed {
		found = slices.Collect(maps.Keys(x.failed))
	} else {
		for _, entries := range x.byCall {
			found = append(found, entries...)
		}
	}
	x.mu.Unlock()
	found = slices.DeleteFunc(found, func(e *entry) bool { return !strings.HasPrefix(e.call.Key, keyPrefix) })
	slices.SortFunc(found, func(a, b *entry) int {
		return cmp.Or(a.accepted.Compare(b.accepted), strings.Compare(a.id, b.id))
	})
	return found
}

// callLocks has a lock for each call that needs one at the moment.
type callLocks struct{ held sync.Map } // of Call to a channel that is closed at the unlock

func (l *callLocks) lock(c Call) (unlock func()) {
	mine := make(chan struct{})
	for {
		other, taken := l.held.LoadOrStore(c, mine)
		if !taken {
			return func() {
				l.held.Delete(c)
				close(mine)
			}
		}
		<-other.(chan struct{})
	}
}
