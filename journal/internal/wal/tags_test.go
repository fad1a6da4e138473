package wal

import (
	"math"
	"math/rand/v2"
	"testing"
)

func TestByTagAgreesWithAMapAndKeepsNothingOnceEmpty(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	got, want := byTag{}, map[uint64]*Entry{}
	for range 10_000 {
		tag := math.MaxUint64 - 20 + random.Uint64N(40) // a writer's tags can wrap round
		e := want[tag]
		if found := got.get(tag); found != e {
			t.Fatalf("tag %d: got %+v, want %+v", tag, found, e)
		}
		if e == nil {
			want[tag] = &Entry{tag: tag}
			got.add(want[tag])
		} else {
			delete(want, tag)
			got.remove(e)
		}
	}
	for _, e := range want {
		got.remove(e)
	}
	if len(got) != 0 {
		t.Errorf("%d keys are left", len(got))
	}
}
