package oncehttp

import (
	"context"
	"math"
	"time"

	"github.com/onceward/onceward/internal/admit"
	"github.com/onceward/onceward/internal/problem"
	"github.com/onceward/onceward/oncehttp/internal/spool"
)

// A budget divides MaxMemory between two uses.
//
// Bytes that stay for as long as a client or a handler likes are in spools, which
// go to disk and never wait. A step that needs them in one piece, to fingerprint or
// to store them, waits for room. It depends on neither client nor handler, and a
// request has room for one step at a time, so every wait ends.
type budget struct {
	spools   *spool.Space
	arriving *spool.Pool // for steps before the handler, and replays
	storing  *spool.Pool // so that work which is done does not queue behind new work
	light    *spool.Pool // so that small steps of either kind do not queue behind large ones
	sizes    *resultSizes
}

const (
	// diskPerMemory bounds the temporary files, as a multiple of MaxMemory.
	diskPerMemory = 32
	// roomTimeout is how long a request that has not run waits for room.
	roomTimeout = 30 * time.Second

	// How many copies of its bytes a step makes.
	copiesToIdentify = 3 // the body, its canonical form, and that form sorted
	copiesToStore    = 4 // the result, the record, and two in a cipher or a driver
	copiesToReplay   = 3 // the driver's, the record, and the decrypted result
)

func init() {
	admit.SharedMemory = func(bytes int64) any {
		shared := newBudget(bytes)
		return option(func(c *config) { c.sharedBudget = shared })
	}
}

// ownBudget returns the middleware's, whose pools it may share with others.
func (c *config) ownBudget() *budget {
	shared := c.sharedBudget
	if shared == nil {
		shared = newBudget(c.maxMemory)
	}
	own := *shared
	own.spools = shared.spools.WithLargest(max(c.maxBody, c.maxResponse))
	return &own
}

func newBudget(memory int64) *budget {
	eighth := max(memory/8, 1) // the last one is for the copies that spools make as they grow
	disk := min(memory, math.MaxInt64/diskPerMemory) * diskPerMemory
	return &budget{
		spools:   spool.NewSpace(2*eighth, disk, 0),
		arriving: spool.NewPool(2 * eighth),
		storing:  spool.NewPool(2 * eighth),
		light:    spool.NewPool(eighth),
		sizes:    newResultSizes(),
	}
}

// A step is the room that a request has.
type step struct {
	pool *spool.Pool
	size int64
}

// beginStep ends any earlier step, and waits for room for copies of size bytes. A
// step that needs more than its pool has gets all of it, and so runs alone.
func (x *exchange) beginStep(ctx context.Context, pool *spool.Pool, size, copies int64) error {
	x.endStep()
	if size <= spool.Allowance {
		return nil
	}
	size *= copies
	if size <= x.budget.light.Size()/8 {
		pool = x.budget.light
	}
	size = min(size, pool.Size())
	if err := pool.Take(ctx, size); err != nil {
		return err
	}
	x.step = step{pool, size}
	return nil
}

// beginArrivalStep is beginStep for a request that can still be turned away.
func (x *exchange) beginArrivalStep(size, copies int64) error {
	ctx := x.r.Context()
	if size > spool.Allowance {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, roomTimeout)
		defer cancel()
	}
	return x.beginStep(ctx, x.budget.arriving, size, copies)
}

func (x *exchange) endStep() {
	if x.step.pool != nil {
		x.step.pool.Give(x.step.size)
		x.step = step{}
	}
}

func (x *exchange) refuseOverloaded(cause error) {
	if ctx := x.r.Context(); ctx.Err() == nil {
		x.guard.Logger().WarnContext(ctx, "oncehttp: no room for a request, in memory or in a temporary file", "error", cause)
	}
	x.refuse(problem.Overloaded)
}
