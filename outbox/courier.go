package outbox

import (
	"context"
	"errors"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"github.com/onceward/onceward/internal/backoff"
	"github.com/onceward/onceward/internal/batch"
	"github.com/onceward/onceward/internal/database"
	"github.com/onceward/onceward/internal/eventtable"
	"github.com/onceward/onceward/internal/inside"
)

// handlers are the user's functions, for encoded events.
type handlers struct {
	process func(ctx context.Context, payload []byte) error
	giveUp  func(ctx context.Context, payload []byte, cause error) error // nil without OnFailure
}

// A courier delivers the events of one outbox on this replica. It has a goroutine that claims
// events (fetch.go), one that picks the next event of each order key (order.go), one that
// renews leases (lease.go), and one for each attempt (attempt.go).
type courier struct {
	*storage
	*config
	handlers
	pace     *pace
	leases   *leases
	direct   direct
	unsorted chan struct{} // has an item if rows may need sorting
	workers  chan struct{} // has an item for each attempt under way
	finishes *batch.Batcher[eventtable.Claim]

	lasting    context.Context // never ends, so that what was begun is recorded
	working    context.Context // ends when attempts are to be cancelled
	cancel     context.CancelCauseFunc
	taking     context.Context // ends when no more events are to be claimed
	stopTaking context.CancelFunc

	seeking, attempts sync.WaitGroup
	cutShort          atomic.Bool
	stopped           sync.Once
}

func newCourier(ctx context.Context, s *storage, conf *config, h handlers) *courier {
	c := &courier{
		storage: s, config: conf, handlers: h, pace: newPace(conf), leases: newLeases(s),
		unsorted: make(chan struct{}, 1), workers: make(chan struct{}, conf.workers),
	}
	c.lasting = database.WithTx(inside.WithoutCall(context.WithoutCancel(ctx)), nil) // Open may be called inside a transaction
	c.working, c.cancel = context.WithCancelCause(c.lasting)
	c.taking, c.stopTaking = context.WithCancel(c.working)
	c.finishes = batch.New(batch.Limits{Size: 2 * mostClaimed, Concurrent: 1}, func(ctx context.Context, claims []eventtable.Claim, errs []error) {
		err := c.table.Finish(ctx, claims)
		for i := range errs {
			errs[i] = err
		}
	})
	return c
}

func (c *courier) start() {
	c.leases.start(c.lasting)
	c.direct.setOpen(true)
	c.seeking.Go(c.fetchUntilStopped)
	c.seeking.Go(c.sortUntilStopped)
}

// stop waits for the attempts under way, and reports whether any was cut short.
func (c *courier) stop() (cutShort bool) {
	c.stopped.Do(func() {
		c.stopTaking()
		c.direct.setOpen(false)
		c.seeking.Wait()
		c.release(c.direct.take()...)
		c.attempts.Wait()
		c.leases.stop()
		c.finishes.Close()
		c.cancel(ErrClosed)
	})
	return c.cutShort.Load()
}

// expect tells of an event that this replica has committed, so that it need not wait for a poll.
func (c *courier) expect(e eventtable.Event) {
	if e.OrderKey != "" {
		signal(c.unsorted)
	} else {
		c.pace.expect(eventtable.Ready, e.Delay)
	}
}

// signal leaves an item in a channel of capacity one, unless one is there.
func signal(c chan struct{}) {
	select {
	case c <- struct{}{}:
	default:
	}
}

// trouble paces one goroutine while the database fails, and logs each such spell once.
type trouble struct {
	*storage
	what     string
	failures int
}

// passingFailures are not logged: replicas that race can make one another's statements fail.
const passingFailures = 2

var troublePause = backoff.Policy{First: 10 * time.Millisecond, Cap: time.Second}

// note takes the result of a step, and after an error pauses.
func (t *trouble) note(ctx context.Context, err error) {
	if err == nil || errors.Is(ctx.Err(), context.Canceled) {
		t.failures = 0
		return
	}
	if t.failures == passingFailures {
		t.report(slog.LevelWarn, "cannot "+t.what+", and keeps trying", "error", err)
	}
	t.failures++
	backoff.Sleep(ctx, troublePause.Delay(t.failures))
}
