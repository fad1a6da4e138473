package txqueue

import (
	"context"
	"testing"
)

func TestWrappingStoreKeepsItsOwnContext(t *testing.T) {
	given := With(t.Context(), Caller{Context: t.Context(), Outer: []any{1}})
	wrapped, cancel := context.WithCancel(given)
	cancel()
	if From(given).Context.Err() != nil {
		t.Error("the Guard's context has ended")
	}
	if c := From(wrapped); c.Context.Err() == nil || len(c.Outer) != 1 {
		t.Errorf("the wrapper's context gave %+v", c)
	}
}
