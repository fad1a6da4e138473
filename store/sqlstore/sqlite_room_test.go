package sqlstore

import (
	"strconv"
	"sync"
	"testing"
)

// A write that is short of room checkpoints, and the sweep may be doing so too.
func TestACheckpointBesideAnotherStillEmptiesTheLog(t *testing.T) {
	s := open(t)
	e := s.engine.(*sqliteEngine)
	for round := range 30 {
		rec := record(strconv.Itoa(round), 1)
		rec.Data = make([]byte, 256<<10)
		_, err := s.Swap(t.Context(), 0, rec)
		check(t, err)
		var both sync.WaitGroup
		for range 2 {
			both.Go(func() {
				if pages, err := e.checkpoint(t.Context()); pages != 0 || err != nil {
					t.Errorf("round %d: the checkpoint left %d pages, with the error %v", round, pages, err)
				}
			})
		}
		both.Wait()
	}
}
