package wal

// byTag finds the unfinished events while the files are read. A writer's tags are
// consecutive, so neighbours share a key: for a backlog, that takes a third of the
// memory of a key for each. An event whose neighbours are all done takes about three times as much.
type byTag map[uint64]*neighbours

const tagsPerKey = 8

type neighbours [tagsPerKey]*Entry

func (t byTag) get(tag uint64) *Entry {
	if n := t[tag/tagsPerKey]; n != nil {
		return n[tag%tagsPerKey]
	}
	return nil
}

func (t byTag) add(e *Entry) {
	key := e.tag / tagsPerKey
	if t[key] == nil {
		t[key] = new(neighbours)
	}
	t[key][e.tag%tagsPerKey] = e
}

// remove takes an entry that was added.
func (t byTag) remove(e *Entry) {
	key := e.tag / tagsPerKey
	t[key][e.tag%tagsPerKey] = nil
	if *t[key] == (neighbours{}) {
		delete(t, key)
	}
}
