package wal

import (
	"testing"

	"github.com/onceward/onceward/journal/internal/segment"
)

func TestSettleSparesALaterFailure(t *testing.T) {
	l := &Log{index: index{reasons: map[*Entry]string{}, retries: map[*Entry]int{}, ids: newByID()}}
	e := &Entry{state: segment.Failed}
	l.place(e, &file{}, 0)
	first := l.View(e)
	if !l.Settle(first, segment.Pending) || l.Settle(first, segment.Done) {
		t.Fatal("want one retry, and no discard of the event while it is pending")
	}
	l.set(e, segment.Status{State: segment.Failed})
	if l.Settle(first, segment.Done) {
		t.Fatal("a discard of the first failure reached the second")
	}
	if !l.Settle(l.View(e), segment.Done) || len(l.retries) != 0 {
		t.Errorf("the second failure was not discarded, or left %v", l.retries)
	}
}
