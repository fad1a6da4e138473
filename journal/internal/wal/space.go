package wal

import (
	"fmt"
	"math"

	"github.com/onceward/onceward/journal/internal/segment"
	"github.com/onceward/onceward/journal/vfs"
)

// Finishing an event can take room on the journal's own disk, as in a database beside
// it. If new events could take the last of that room, none would ever finish and free any.

// fitToDisk scales the reserve, and the files that are freed one by one, to a small disk.
func (c *Config) fitToDisk() {
	var total int64
	if disk, ok := c.FS.(vfs.SpaceFS); ok {
		_, total, _ = disk.Space(c.Dir) // a disk of unknown size gets no reserve
	}
	most := max(total/4, min(leastReserve, total/4*3))
	if c.KeepFree > most && total > 0 {
		c.SegmentSize = min(c.SegmentSize, max(total/32, 1))
	}
	c.KeepFree = min(c.KeepFree, most)
}

// leastReserve is twice what SQLite's own log takes before it is first reused.
const leastReserve = 8 << 20

// free is boundless where there is no reserve to keep.
func (l *Log) free() int64 {
	if l.KeepFree > 0 {
		if free, _, err := l.FS.(vfs.SpaceFS).Space(l.Dir); err == nil {
			return free
		}
	}
	return math.MaxInt64
}

// spare returns the bytes that new events may take, which can be fewer than none. A
// backlog may always have an eighth of what is free: so small a one did not fill the disk.
func (l *Log) spare() int64 {
	free := l.free()
	l.mu.Lock()
	defer l.mu.Unlock()
	return max(free-l.KeepFree, free/8-l.bytes)
}

// tight reports whether space matters more than the cost of copying events.
func (l *Log) tight() bool { return l.free()-l.KeepFree < l.SegmentSize }

func (l *Log) errNoRoom() error {
	return fmt.Errorf("%w: its disk is down to the %d bytes that KeepFree leaves free", ErrFull, l.KeepFree)
}

// admit returns the ops that may be written, and sets the error of each new event
// that would eat into the reserve.
func (l *Log) admit(ops []*op, errs []error) []*op {
	spare, admitted := l.spare(), make([]*op, 0, len(ops))
	for i, o := range ops {
		if len(o.events) == 1 && !o.events[0].copied {
			size := int64(segment.FrameSize + len(o.events[0].body))
			if size > spare {
				errs[i] = l.errNoRoom()
				continue
			}
			spare -= size
		}
		admitted = append(admitted, o)
	}
	return admitted
}

// worthFreeing reports whether, on a tight disk, some run of files from the first of these has
// enough garbage to pay for copying its events forward. It is called under mu.
func (l *Log) worthFreeing(files []*file) bool {
	const mark = 24 // each copy comes with one, and without it here copies would be copied for ever
	var gain int64
	for _, f := range files {
		gain += f.size - f.live - f.live/4 - mark*int64(len(f.entries)-f.left)
		if gain > l.reasonBytes+maxMarks {
			return true
		}
	}
	return false
}
