package wal

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/onceward/onceward/internal/backoff"
)

// markDelay is how long a mark waits for someone else's sync.
const markDelay = 100 * time.Millisecond

var choreBackoff = backoff.Policy{First: markDelay, Cap: 10 * time.Second}

// nudge says that there may be marks to write or files to delete.
func (l *Log) nudge() {
	select {
	case l.chores <- struct{}{}:
	default:
	}
}

func (l *Log) tend(ctx context.Context) {
	aged := time.NewTimer(l.SegmentAge)
	defer aged.Stop()
	for failures := 0; l.halted() == nil; {
		select {
		case <-ctx.Done():
			return
		case <-l.chores:
		case <-aged.C:
		}
		if !backoff.Sleep(ctx, max(markDelay, choreBackoff.Delay(failures))) {
			return
		}
		var newest uint64 // files up to this number are written no more
		err := l.do(&op{task: func() (err error) {
			if l.hasMarks() {
				err = l.commit(nil)
			}
			l.rotate()
			if l.tight() {
				l.cutShort()
			}
			newest = l.writer.number
			if l.writer.file != nil {
				newest--
				aged.Reset(l.SegmentAge - time.Since(l.writer.created))
			}
			return err
		}})
		if err = errors.Join(err, l.compact(ctx, newest)); err == nil {
			failures = 0
			continue
		}
		failures++
		if failures > 2 { // a passing fault is no full disk
			err = errors.Join(err, l.makeRoom(newest))
		}
		l.report(err)
		l.nudge()
	}
}

func (l *Log) hasMarks() bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	return len(l.dirty) > 0
}

// compact deletes files oldest first, since a file holds marks for those before
// it. Events in the way are copied forward once that frees more than it writes.
func (l *Log) compact(ctx context.Context, newest uint64) error {
	for ctx.Err() == nil {
		f, stuck := l.oldestToFree(newest, l.tight())
		if f == nil {
			break
		}
		if err := l.copyForward(stuck); err != nil {
			return err
		}
		if err := l.remove(f); err != nil {
			return err
		}
	}
	return nil
}

func (l *Log) oldestToFree(newest uint64, tight bool) (oldest *file, stuck []*Entry) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if len(l.files) == 0 || l.files[0].name.Number > newest {
		return nil, nil
	}
	oldest = l.files[0]
	if oldest.live == 0 {
		return oldest, nil
	}
	var size, live int64
	ended := 0
	for _, f := range l.files {
		if f.name.Number <= newest {
			size, live, ended = size+f.size, live+f.live, ended+1
		}
	}
	if tight && l.worthFreeing(l.files[:ended]) {
		return oldest, oldest.residents()
	}
	// Each copy comes with a mark and a share of a header, which are not live
	// either. With too low a bar, copies would be copied for ever.
	if size <= 2*live+int64(len(l.files))*128+l.reasonBytes && !l.crowded() {
		return nil, nil
	}
	return oldest, oldest.residents()
}

// crowded reports whether there are far more files than the events need, as after
// many restarts. Each costs a descriptor. It is called under mu.
func (l *Log) crowded() bool {
	return int64(len(l.files)) > 32+2*(2*l.bytes+l.reasonBytes)/l.SegmentSize
}

func (l *Log) copyForward(stuck []*Entry) error {
	var o op
	size := 0
	for i, e := range stuck {
		switch body, err := l.readBody(e); {
		case err == nil:
			o.events = append(o.events, record{entry: e, body: body, copied: true})
			size += len(body)
		case !errors.Is(err, ErrGone):
			return err
		}
		if len(o.events) > 0 && (size >= maxCommit/4 || i == len(stuck)-1) {
			if err := l.do(&o); err != nil {
				return err
			}
			o, size = op{}, 0
		}
	}
	return nil
}

// makeRoom deletes finished files out of turn, for a disk too full to copy to.
// The marks that go with them cost repeats after a restart. No event is lost, and
// none comes back that failed or was discarded.
func (l *Log) makeRoom(newest uint64) error {
	l.mu.Lock()
	finished := slices.DeleteFunc(slices.Clone(l.files), func(f *file) bool {
		return f.name.Number > newest || f.live > 0 || f.spares || f.verdicts
	})
	l.mu.Unlock()
	for _, f := range finished {
		if err := l.remove(f); err != nil {
			return err
		}
	}
	return nil
}
