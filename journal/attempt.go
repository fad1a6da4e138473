package journal

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"strings"
	"time"

	"github.com/onceward/onceward"
	"github.com/onceward/onceward/internal/backoff"
	"github.com/onceward/onceward/journal/internal/segment"
	"github.com/onceward/onceward/journal/internal/wal"
)

type delivery[E any] struct {
	entry   *wal.Entry
	id      string
	payload []byte
	event   E
	number  uint32 // of the attempt
}

var errExited = errors.New("the attempt ended its goroutine, or returned an error whose methods panic")

// attempt tries an event that its caller holds, and passes it on: to the schedule,
// to the failed events, or to nobody.
func (j *Journal[E]) attempt(ctx context.Context, d delivery[E]) (state State, err error) {
	number := d.number
	defer func() {
		if state == "" {
			j.keepFailed(d.entry, d.id, number, errExited)
		}
	}()

	limited := j.limit(ctx, d.id, number)
	defer limited.release()
	if err = j.call(limited, func() error { return j.process(limited, d.event) }); err == nil {
		j.schedule.succeeded()
		j.mark(d.entry, segment.Status{State: segment.Done})
		return StateDone, nil
	}
	hint := backoff.HintOf(err)
	switch permanent := onceward.IsPermanent(err); {
	case !permanent && (ctx.Err() != nil || j.life.Err() != nil):
		// Its poster or Close cut it short, which is not the event's fault.
		if errors.Is(ctx.Err(), context.DeadlineExceeded) {
			j.schedule.failed(true)
		}
	case permanent:
		if hint.Outage {
			j.noteFailure(err, false)
		}
		return j.fail(ctx, d, number, err)
	case hint.Quiet:
	default:
		j.noteFailure(err, limited.Err() != nil || onceward.Classify(ctx, err) == onceward.StateInDoubt)
		if j.maxAttempts > 0 && int(number) >= j.maxAttempts {
			return j.fail(ctx, d, number, fmt.Errorf("after %d attempts: %w", number, err))
		}
	}
	j.mark(d.entry, segment.Status{Attempts: number, Reason: clip(hint.Note)})
	j.schedule.retry(d.entry, int(number), hint.Wait)
	return StatePending, err
}

func (j *Journal[E]) limit(ctx context.Context, id string, number uint32) *attemptContext {
	return &attemptContext{parent: ctx, life: j.life, attempt: Attempt{id, int(number)}, deadline: time.Now().Add(j.timeout)}
}

func (j *Journal[E]) noteFailure(err error, timedOut bool) {
	if j.schedule.failed(timedOut) {
		j.report(slog.LevelWarn, "attempts keep failing, so retries slow to a trickle", "error", err)
	}
}

// fail gives the failure handler its own deadline, whatever the poster's was.
func (j *Journal[E]) fail(ctx context.Context, d delivery[E], attempts uint32, cause error) (State, error) {
	if j.onFailure == nil {
		j.keepFailed(d.entry, d.id, attempts, cause)
		return StateFailed, cause
	}
	limited := j.limit(context.WithoutCancel(ctx), d.id, attempts)
	defer limited.release()
	event, err := j.events.Decode(d.payload) // process may have changed its copy
	if err == nil {
		err = j.call(limited, func() error { return j.onFailure(limited, event, cause) })
	}
	switch {
	case err == nil:
		j.mark(d.entry, segment.Status{State: segment.Done})
	case j.life.Err() != nil: // Close cut the handler short
		j.mark(d.entry, segment.Status{Attempts: attempts})
		return StatePending, cause
	default:
		j.keepFailed(d.entry, d.id, attempts, fmt.Errorf("%w; the failure handler: %w", cause, err))
	}
	return StateFailed, cause
}

// maxReason bounds what memory and disk hold for each event's reason.
const maxReason = 256

func clip(reason string) string {
	return strings.Clone(strings.ToValidUTF8(reason[:min(len(reason), maxReason)], ""))
}

func (j *Journal[E]) keepFailed(e *wal.Entry, id string, attempts uint32, cause error) {
	reason := cause.Error()
	j.report(slog.LevelError, "an event failed, and is kept", "id", id, "error", reason)
	j.log.Index(e, id)
	j.mark(e, segment.Status{State: segment.Failed, Attempts: attempts, Reason: clip(reason)})
}

func (j *Journal[E]) mark(e *wal.Entry, status segment.Status) {
	j.log.Update(e, func(s *segment.Status) bool {
		*s = status
		return true
	})
}
