package crashfs

import (
	"maps"
	"math/rand/v2"
	"slices"
)

// AfterKill returns what the next process would find if this one died now: all
// that was written, and no more of it durable than was.
func (f *FS) AfterKill() *FS {
	f.mu.Lock()
	defer f.mu.Unlock()
	next := New(f.random.Uint64())
	copies := map[*inode]*inode{}
	copyAll := func(to, from map[string]*inode) {
		for name, n := range from {
			if copies[n] == nil {
				copies[n] = &inode{slices.Clip(n.data), n.synced, slices.Clip(n.lost)}
			}
			to[name] = copies[n]
		}
	}
	copyAll(next.visible, f.visible)
	copyAll(next.durable, f.durable)
	return next
}

// AfterPowerCut returns what the disk might hold if the machine stopped now. Each
// change to the folder, and each block, that was not synced is kept or lost by itself.
func (f *FS) AfterPowerCut() *FS {
	next := f.AfterKill()
	names := slices.AppendSeq(slices.Collect(maps.Keys(next.visible)), maps.Keys(next.durable))
	slices.Sort(names)
	found := map[string]*inode{}
	for _, name := range slices.Compact(names) {
		n := next.visible[name]
		if next.random.IntN(2) == 0 {
			n = next.durable[name]
		}
		if n != nil {
			found[name] = n.tear(next.random)
		}
	}
	next.visible, next.durable = found, maps.Clone(found)
	return next
}

// block is far smaller than a disk's, so that small records tear too.
const block = 32

func (n *inode) tear(random *rand.Rand) *inode {
	data := slices.Clone(n.data)
	oneIn := 1 + random.IntN(8)
	for _, span := range append(n.lost, [2]int{n.synced, len(data)}) {
		for part := range slices.Chunk(data[span[0]:span[1]], block) {
			if random.IntN(oneIn) > 0 {
				continue
			}
			garbage := uint32(random.IntN(2))
			for i := range part {
				part[i] = byte(garbage * random.Uint32())
			}
		}
	}
	if random.IntN(2) == 0 {
		data = data[:n.synced+random.IntN(len(data)-n.synced+1)]
	}
	return &inode{data: data, synced: len(data)}
}
