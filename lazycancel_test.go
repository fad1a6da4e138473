package onceward

import (
	"context"
	"errors"
	"math/rand/v2"
	"testing"
)

// Both contexts go through the same steps, and are asked nothing in between that would start the lazy one.
func TestALazyCancelBehavesAsTheStandardOne(t *testing.T) {
	type key struct{}
	random := rand.New(rand.NewPCG(1, 2))
	errOuter := errors.New("the parent's cause")
	for range 2000 {
		parent, cancelParent := context.WithCancelCause(context.WithValue(t.Context(), key{}, "value"))
		lazy := &lazyCancel{parent: parent}
		standard, cancel := context.WithCancelCause(parent)
		pairs := [][2]context.Context{{lazy, standard}}
		steps := random.Perm(6)[:random.IntN(7)]
		for _, step := range steps {
			switch step {
			case 0:
				cancelParent(errOuter)
			case 1, 2:
				cause := []error{nil, ErrLeaseLost}[step-1]
				lazy.cancel(cause)
				cancel(cause)
			case 3:
				_ = lazy.Err()
			case 4:
				_ = lazy.Done()
			case 5:
				got, cancelGot := context.WithCancel(lazy)
				want, cancelWant := context.WithCancel(standard)
				t.Cleanup(func() { cancelGot(); cancelWant() })
				pairs = append(pairs, [2]context.Context{got, want})
			}
		}
		for _, pair := range pairs {
			if got, want := look(pair[0], key{}), look(pair[1], key{}); got != want {
				t.Fatalf("after steps %v, the context shows %v, want %v", steps, got, want)
			}
		}
		cancel(nil)
		cancelParent(nil)
	}
}

func look(ctx context.Context, key any) [4]any {
	seen := [4]any{ctx.Value(key), context.Cause(ctx), ctx.Err(), "open"}
	select {
	case <-ctx.Done():
		seen[3] = "done"
	default:
	}
	return seen
}
