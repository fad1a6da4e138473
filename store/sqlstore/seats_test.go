package sqlstore

import (
	"errors"
	"testing"
	"testing/synctest"
	"time"

	"github.com/onceward/onceward/internal/txqueue"
)

func TestNestedCallDoesNotWaitForEverForTheSpareSeat(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := seats{common: make(semaphore, 1), spare: make(semaphore, 1)}
		s.common <- struct{}{}
		s.spare <- struct{}{} // its holder waits for a row that the caller has locked
		if _, err := s.take(txqueue.Caller{Context: t.Context(), Timeout: time.Second}, []semaphore{s.common}); !errors.Is(err, errNoSeat) {
			t.Errorf("got %v", err)
		}
	})
}
