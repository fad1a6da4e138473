package memstore

import "iter"

const minPlaces = 8

// A table is a hash table with linear probing. Unlike a Go map, it hashes a key
// once for both the shard and the place, grows without reading any key, and shrinks.
//
// A pointer to an entry holds until the table next gains or loses one.
type table struct {
	places []entry // none, or a power of two of which at most three quarters are used
	count  int
}

// home is where the search for a hash starts. Its lowest bits have picked the shard.
func (t *table) home(hash uint64) int { return t.wrap(int(hash >> 33)) }
func (t *table) wrap(i int) int       { return i & (len(t.places) - 1) }

// find returns the entry, or nil.
func (t *table) find(want id) *entry {
	if t.count == 0 {
		return nil
	}
	for i := t.home(want.hash); !t.places[i].empty(); i = t.wrap(i + 1) {
		if e := &t.places[i]; e.hash == want.hash && e.id() == want {
			return e
		}
	}
	return nil
}

// add takes an entry whose id the table lacks.
func (t *table) add(e entry) {
	if t.count++; 4*t.count > 3*len(t.places) {
		t.resize(max(2*len(t.places), minPlaces))
	}
	t.place(e)
}

func (t *table) place(e entry) {
	i := t.home(e.hash)
	for !t.places[i].empty() {
		i = t.wrap(i + 1)
	}
	t.places[i] = e
}

// remove takes a pointer that find returned.
func (t *table) remove(e *entry) {
	i := t.home(e.hash)
	for &t.places[i] != e {
		i = t.wrap(i + 1)
	}
	t.vacate(i)
	t.shrink()
}

// removeIf may ask more than once about an entry that it keeps.
func (t *table) removeIf(doomed func(*entry) bool) {
	for i := range t.places {
		for !t.places[i].empty() && doomed(&t.places[i]) {
			t.vacate(i)
		}
	}
	t.shrink()
}

// vacate empties a place, and moves back each later entry whose search would stop at the gap.
func (t *table) vacate(gap int) {
	for i := t.wrap(gap + 1); !t.places[i].empty(); i = t.wrap(i + 1) {
		if t.wrap(i-t.home(t.places[i].hash)) >= t.wrap(i-gap) {
			t.places[gap], gap = t.places[i], i
		}
	}
	t.places[gap] = entry{}
	t.count--
}

// shrink waits until an eighth is used, so that removals have paid for the copy.
func (t *table) shrink() {
	size := len(t.places)
	for size > minPlaces && 8*t.count <= size {
		size /= 2
	}
	if size < len(t.places) {
		t.resize(size)
	}
}

func (t *table) resize(size int) {
	old := t.places
	t.places = make([]entry, size)
	for _, e := range old {
		if !e.empty() {
			t.place(e)
		}
	}
}

func (t *table) all() iter.Seq[*entry] {
	return func(yield func(*entry) bool) {
		for i := range t.places {
			if e := &t.places[i]; !e.empty() && !yield(e) {
				return
			}
		}
	}
}
