package linear_test

import (
	"fmt"
	"math"

	"github.com/anishathalye/porcupine"
)

// never is when an operation of unknown outcome returns. It may take effect at
// any time after its call, and to do so after all others is not to happen.
const never = math.MaxInt64

type method string

const (
	get    method = "Get"
	swap   method = "Swap"
	remove method = "Delete"
)

type request struct {
	method   method
	old, new uint64
}

type reply struct {
	unknown bool
	version uint64 // from Get and Swap
	deleted bool
}

// register is what one key of a store must behave as. Its state is the live
// version, or 0.
var register = porcupine.Model{
	Init: func() any { return uint64(0) },
	Step: func(state, input, output any) (bool, any) {
		live, req, got := state.(uint64), input.(request), output.(reply)
		var want reply
		switch req.method {
		case get:
			want.version = live
		case swap:
			if live == req.old {
				live = req.new
			}
			want.version = live
		case remove:
			if live == req.old && live != 0 {
				live, want.deleted = 0, true
			}
		}
		return got.unknown || got == want, live
	},
}

func describe(op porcupine.Operation) string {
	req := op.Input.(request)
	return fmt.Sprintf("%d..%d client %d: %s old=%d new=%d: %+v", op.Call, op.Return, op.ClientId, req.method, req.old, req.new, op.Output)
}
