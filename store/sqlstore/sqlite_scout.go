package sqlstore

import (
	"hash/maphash"
	"sync"
	"time"
)

const (
	scoutSlots = 1 << 18 // in 512 KiB

	// Keys that look new are read unless they come faster than one in scoutPace, beyond a burst.
	scoutPace  = 2 * time.Millisecond
	scoutBurst = 64

	// scoutAlert is how long every key is read, once one that looked new was not.
	scoutAlert = time.Second
)

// A scout picks the claims whose key is read before they queue for the writer. A
// replay then waits for no commit. The read adds a third to the cost of a new key,
// so a flood of new keys is spared it. A wrong guess costs only time.
type scout struct {
	seed maphash.Seed

	mu     sync.Mutex
	recent [scoutSlots]uint16 // a part of the hash of each key that was claimed lately; under mu
	paid   time.Time          // when the pace will have made up for the new keys so far; under mu
	alert  time.Time          // until when every key is read; under mu
}

// visit notes a claim. It reports whether its key should be read first, and whether
// it seems to have been claimed before.
func (s *scout) visit(i id) (read, familiar bool) {
	hash, now := maphash.Comparable(s.seed, i), time.Now()
	slot, mark := hash%scoutSlots, uint16(hash>>48)|1

	s.mu.Lock()
	defer s.mu.Unlock()
	familiar, s.recent[slot] = s.recent[slot] == mark, mark
	if familiar || now.Before(s.alert) {
		return true, familiar
	}
	// Unread keys count too, so that none is read for as long as a flood lasts.
	ahead := max(s.paid.Sub(now), 0)
	s.paid = now.Add(min(ahead+scoutPace, 2*scoutBurst*scoutPace))
	return ahead <= scoutBurst*scoutPace, false
}

// surprised notes that a key which was not familiar is taken: it is old, or another
// process's. Such keys come in runs, as when messages are delivered again.
func (s *scout) surprised() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.alert = time.Now().Add(scoutAlert)
}
