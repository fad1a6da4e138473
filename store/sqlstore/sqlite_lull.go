package sqlstore

import (
	"context"
	"time"
)

// lullCommits is how many commits of a quiet store come between two checkpoints.
const lullCommits = 32

// A lull finds the time for an early checkpoint. SQLite's own comes once the log has
// 1,000 pages, and holds up every write while it copies and syncs them all. That is
// the cheapest for a busy store, but one with time to spare can make many short ones.
type lull struct {
	began           time.Time
	busy            time.Duration
	commits, writes int
}

// due notes a commit that has just ended, and reports whether a checkpoint should follow it.
func (l *lull) due(began time.Time, writes int) bool {
	if l.commits == 0 {
		l.began = began
	}
	l.busy += time.Since(began)
	l.commits++
	l.writes += writes
	if l.commits < lullCommits {
		return false
	}
	quiet := l.writes < 2*l.commits && l.busy < time.Since(l.began)/2
	*l = lull{}
	return quiet
}

// releaseWriter ends a commit. In a lull it hands the writer to a checkpoint, for which
// that commit's callers do not wait. A borrowed database's checkpoints are its owner's.
func (e *sqliteEngine) releaseWriter(began time.Time, writes int) {
	if !e.files.Owned() || !e.lull.due(began, writes) {
		e.writer.release()
		return
	}
	e.checkpoints.Go(func() {
		defer e.writer.release()
		_, _ = e.checkpoint(context.Background()) // if it fails, the log keeps its pages for the next
	})
}
