//go:build !race

package onceward_test

import (
	"context"
	"testing"

	"github.com/onceward/onceward"
)

func TestWrapAllocatesLittle(t *testing.T) {
	type receipt struct{ Order int }
	pay, err := onceward.Wrap(newGuard(t, newStore()), "pay", func(_ context.Context, order int) (receipt, error) { return receipt{order}, nil })
	if err != nil {
		t.Fatal(err)
	}
	for _, pass := range []struct {
		name string
		most float64
	}{{"a new call", 10}, {"a replay", 10}} {
		order := 0
		got := testing.AllocsPerRun(2000, func() {
			order++
			if r, err := pay(t.Context(), order); err != nil || r.Order != order {
				t.Fatal(r, err)
			}
		})
		if got > pass.most {
			t.Errorf("%s made %v allocations, want at most %v", pass.name, got, pass.most)
		}
	}
}
