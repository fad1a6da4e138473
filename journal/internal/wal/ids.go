package wal

import (
	"hash/maphash"
	"slices"
)

// byID finds events by a hash of their id, so that no id is kept in memory. Many
// events can share one, so each hash heads a list that any of them leaves in one step.
type byID struct {
	first map[uint64]*Entry
	links map[*Entry]link
}

type link struct {
	hash           uint64
	previous, next *Entry
}

var idSeed = maphash.MakeSeed()

func hashID(id string) uint64 { return maphash.String(idSeed, id) }

func newByID() byID { return byID{map[uint64]*Entry{}, map[*Entry]link{}} }

func (x byID) add(e *Entry, hash uint64) {
	if _, known := x.links[e]; known {
		return
	}
	next := x.first[hash]
	x.first[hash], x.links[e] = e, link{hash: hash, next: next}
	if next != nil {
		x.links[next] = link{hash, e, x.links[next].next}
	}
}

func (x byID) remove(e *Entry) {
	at, known := x.links[e]
	if !known {
		return
	}
	delete(x.links, e)
	if at.next != nil {
		x.links[at.next] = link{at.hash, at.previous, x.links[at.next].next}
	}
	switch {
	case at.previous != nil:
		x.links[at.previous] = link{at.hash, x.links[at.previous].previous, at.next}
	case at.next != nil:
		x.first[at.hash] = at.next
	default:
		delete(x.first, at.hash)
	}
}

// Index lets [Log.Find] find an event, until that is done.
func (l *Log) Index(e *Entry, id string) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if e.home != nil {
		l.ids.add(e, hashID(id))
	}
}

// Find returns the indexed events that may have this id, oldest first. Those that
// had failed when the Log was read are indexed, and under IndexAll every one is.
func (l *Log) Find(id string) (entries []*Entry) {
	l.mu.Lock()
	defer l.mu.Unlock()
	for e := l.ids.first[hashID(id)]; e != nil; e = l.ids.links[e].next {
		entries = append(entries, e)
	}
	slices.Reverse(entries)
	return entries
}
