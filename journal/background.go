package journal

import (
	"errors"
	"fmt"

	"github.com/onceward/onceward/journal/internal/segment"
	"github.com/onceward/onceward/journal/internal/wal"
)

// An event can kill the process, by a fatal error or by exhausting memory. After
// an unclean stop, each attempt of an inherited event is marked on disk first.
// If the process dies again, those that were running are suspects, and run alone.
// One that is running at maxCrashes deaths in a row is parked as failed.
const maxCrashes = 3

// resume schedules the events that the last run left.
func (j *Journal[E]) resume() {
	for _, e := range j.log.Entries() {
		status := j.log.Status(e)
		if status.State == segment.Attempting {
			status.State, status.Attempts, status.Crashes = segment.Pending, status.Attempts+1, status.Crashes+1
			j.mark(e, status)
		}
		switch {
		case status.State == segment.Failed:
		case status.Crashes >= maxCrashes:
			event, _ := j.log.Read(e) // only for the log line
			j.keepFailed(e, event.ID, status.Attempts, fmt.Errorf("the process died during %d attempts in a row", status.Crashes))
		case status.Crashes > 0:
			j.schedule.addSuspect(e)
		default:
			j.schedule.add(e)
		}
	}
}

func (j *Journal[E]) dispatch() {
	for {
		e := j.schedule.next(j.life)
		if e == nil {
			return
		}
		if j.log.Fenced() != nil {
			return
		}
		j.busy.Go(func() {
			defer j.schedule.workerDone()
			_ = j.guarded(func() error { // it logs a panic
				j.redeliver(e)
				return nil
			})
		})
	}
}

func (j *Journal[E]) redeliver(e *wal.Entry) {
	stored, err := j.log.Read(e)
	if errors.Is(err, wal.ErrGone) {
		return
	}
	status := j.log.Status(e)
	if err != nil {
		j.noteFailure(err, false)
		j.schedule.retry(e, int(status.Attempts), 0)
		return
	}
	if status.Crashes > 0 || (j.log.Unclean && j.log.Inherited(e)) {
		status.State = segment.Attempting
		j.mark(e, status)
		_ = j.log.Sync() // a full disk must still drain
	}
	var event E
	err = errExited // stays if the codec ends this goroutine
	defer func() {
		if err != nil {
			j.keepFailed(e, stored.ID, status.Attempts, err)
		}
	}()
	if event, err = j.events.Decode(stored.Payload); err == nil {
		_, _ = j.attempt(j.life, delivery[E]{e, stored.ID, stored.Payload, event, status.Attempts + 1})
	}
}
