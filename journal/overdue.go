package journal

import (
	"sync"
	"time"
)

// overdueAfter is how long past its deadline a function may take to return.
const overdueAfter = time.Second

// A watchlist finds the attempts that run on past their deadline. They share one
// timer, since a timer for each would cost about as much as writing its event.
type watchlist struct {
	report func(Attempt) // is told once of each

	mu     sync.Mutex      // owns the rest, and the links of each listed attempt
	newest *attemptContext // heads a list of those that run, and are not yet reported
	timer  *time.Timer     // nil unless a check is due
}

type watchLinks struct{ newer, older *attemptContext }

func (w *watchlist) add(c *attemptContext) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.newest != nil {
		w.newest.newer = c
	}
	c.older, w.newest = w.newest, c
	// All attempts have the same timeout, so a check that is already due comes soon enough.
	if w.timer == nil {
		w.checkAfter(c.deadline)
	}
}

func (w *watchlist) remove(c *attemptContext) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.unlink(c)
}

// unlink does nothing to an attempt that is not listed. It needs mu.
func (w *watchlist) unlink(c *attemptContext) {
	if c.newer != nil {
		c.newer.older = c.older
	} else if w.newest == c {
		w.newest = c.older
	}
	if c.older != nil {
		c.older.newer = c.newer
	}
	c.watchLinks = watchLinks{}
}

// checkAfter needs mu.
func (w *watchlist) checkAfter(deadline time.Time) {
	w.timer = time.AfterFunc(time.Until(deadline.Add(overdueAfter)), func() {
		for _, attempt := range w.takeOverdue() {
			w.report(attempt)
		}
	})
}

// takeOverdue also sets the next check, if any attempt is left.
func (w *watchlist) takeOverdue() (overdue []Attempt) {
	w.mu.Lock()
	defer w.mu.Unlock()
	var earliest time.Time
	for next := w.newest; next != nil; {
		c := next
		next = c.older
		if time.Since(c.deadline) >= overdueAfter {
			overdue = append(overdue, c.attempt)
			w.unlink(c)
		} else if earliest.IsZero() || c.deadline.Before(earliest) {
			earliest = c.deadline
		}
	}
	w.timer = nil
	if w.newest != nil {
		w.checkAfter(earliest)
	}
	return overdue
}

// stop is called once no attempt runs.
func (w *watchlist) stop() {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.timer != nil {
		w.timer.Stop()
	}
}
