package flow

import (
	"slices"
	"sync"
)

// A notice says how an attempt ended. It is zero unless the flow has ended or is parked.
type notice struct {
	header  header
	attempt int
}

type waiter struct {
	run     string // of the event that it offered
	notices chan notice
}

// waiters has the callers of Run on this replica.
type waiters struct {
	mu    sync.Mutex
	byKey map[string][]*waiter // under mu
}

func (ws *waiters) add(key, run string) *waiter {
	w := &waiter{run: run, notices: make(chan notice, 1)}
	ws.mu.Lock()
	defer ws.mu.Unlock()
	if ws.byKey == nil {
		ws.byKey = map[string][]*waiter{}
	}
	ws.byKey[key] = append(ws.byKey[key], w)
	return w
}

func (ws *waiters) remove(key string, w *waiter) {
	ws.mu.Lock()
	defer ws.mu.Unlock()
	ws.byKey[key] = slices.DeleteFunc(ws.byKey[key], func(other *waiter) bool { return other == w })
	if len(ws.byKey[key]) == 0 {
		delete(ws.byKey, key)
	}
}

// made reports whether a caller of Run on this replica created this run. It is true only the first
// time, since a later attempt may find steps.
func (ws *waiters) made(key, run string) bool {
	ws.mu.Lock()
	defer ws.mu.Unlock()
	for _, w := range ws.byKey[key] {
		if w.run == run {
			w.run = ""
			return true
		}
	}
	return false
}

// tell replaces a notice that has not been taken.
func (ws *waiters) tell(key string, n notice) {
	ws.mu.Lock()
	defer ws.mu.Unlock()
	for _, w := range ws.byKey[key] {
		select {
		case <-w.notices:
		default:
		}
		w.notices <- n
	}
}
