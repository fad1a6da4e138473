package journal

import (
	"cmp"
	"context"
	"fmt"
	"strconv"

	"github.com/onceward/onceward"
)

// A State is where an event stands.
type State string

// The states of an event.
const (
	StateDone    State = "done"
	StatePending State = "pending"
	StateFailed  State = "failed"
)

// A Receipt says what became of a posted event so far.
type Receipt struct {
	ID string
	// State is failed also if the failure handler has finished the event.
	State State
	// Err is the error of the first attempt, if there was one and it failed.
	Err error
}

// A PostOption configures one [Journal.Post].
type PostOption func(posting) posting

type posting struct {
	id     string
	noWait bool
}

// ID gives the event an id of your own, of up to [onceward.MaxKey] bytes, in
// place of a unique one. The journal does not deduplicate on it.
func ID(id string) PostOption { return func(p posting) posting { return posting{id, p.noWait} } }

// NoWait returns as soon as the event is durable, and leaves the first attempt to
// the background.
func NoWait() PostOption { return func(p posting) posting { return posting{p.id, true} } }

// Post makes the event durable, and tries it at once on this goroutine. With no
// error, it is on disk, and will be done or reported as failed, even if ctx has
// ended since. While the target keeps timing out, Post does not wait for it.
//
// With an error, the event was not accepted. If the disk failed, it may yet be
// delivered after a crash.
func (j *Journal[E]) Post(ctx context.Context, event E, opts ...PostOption) (Receipt, error) {
	var p posting
	for _, opt := range opts {
		p = opt(p)
	}
	if err := cmp.Or(ctx.Err(), j.identify(&p)); err != nil {
		return Receipt{}, err
	}
	payload, err := j.events.Encode(event)
	if err != nil {
		return Receipt{}, fmt.Errorf("journal: the event does not encode: %w", err)
	}
	if len(payload) > j.maxEvent {
		return Receipt{}, fmt.Errorf("%w: it has %d bytes, and MaxEvent is %d", ErrTooLarge, len(payload), j.maxEvent)
	}
	// The first attempt sees what every retry will, and none of the caller's memory.
	decoded, err := j.events.Decode(payload)
	if err != nil {
		return Receipt{}, fmt.Errorf("journal: %w", err)
	}
	if !j.allowLossy && !j.events.Certain(payload) {
		if err := j.events.Compare(event, decoded); err != nil {
			return Receipt{}, fmt.Errorf("%w: %w; give it a type that holds it, or use AllowLossy", ErrLossy, err)
		}
	}

	if err := j.enter(); err != nil {
		return Receipt{}, err
	}
	defer j.busy.Done()
	entry, err := j.log.Append(p.id, payload)
	if err != nil {
		return Receipt{}, err
	}
	if p.noWait || j.files.Paused || ctx.Err() != nil || !j.schedule.allowsPosters() {
		j.schedule.add(entry)
		return Receipt{ID: p.id, State: StatePending}, nil
	}
	state, err := j.attempt(ctx, delivery[E]{entry, p.id, payload, decoded, 1})
	return Receipt{ID: p.id, State: state, Err: err}, nil
}

func (j *Journal[E]) identify(p *posting) error {
	if len(p.id) > onceward.MaxKey {
		return fmt.Errorf("journal: the id has %d bytes, over the limit of %d", len(p.id), onceward.MaxKey)
	}
	if p.id == "" {
		p.id = string(strconv.AppendUint(append(make([]byte, 0, 40), j.idPrefix...), j.lastID.Add(1), 10))
	}
	return nil
}
