package txqueue

import (
	"errors"
	"testing"
	"testing/synctest"
	"time"
)

type holder Seat

func (h holder) Seat() Seat { return Seat(h) }

func TestNestedCallDoesNotWaitForEverForTheSpareSeat(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := NewSeats(3)
		s.common <- struct{}{}
		s.spare <- struct{}{} // its holder waits for a row that the caller has locked
		if _, err := s.Take(Caller{Context: t.Context(), Timeout: time.Second, Outer: []any{holder(s.common)}}); !errors.Is(err, ErrNoSeat) {
			t.Errorf("got %v", err)
		}
	})
}
