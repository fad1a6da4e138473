package flow

import (
	"cmp"
	"context"

	"github.com/onceward/onceward/outbox"
)

// A status is what the store holds for a key, less its steps.
type status struct {
	header     header
	stored     bool // whether it has an event that is yet to end
	entry      outbox.Entry
	event      event
	unreadable error // why there is no event
}

// look reads the event first, since an event goes only after its header says that the flow has ended.
func (e *engine) look(ctx context.Context, key string) (status, error) {
	if err := checkKey(key); err != nil {
		return status{}, err
	}
	entry, err := e.box.Get(ctx, key)
	if err != nil {
		return status{}, err
	}
	return e.statusOf(ctx, key, entry)
}

func (e *engine) statusOf(ctx context.Context, key string, entry outbox.Entry) (s status, err error) {
	if s.header, err = e.header(ctx, key); err != nil || entry.State == outbox.StateAbsent {
		return s, err
	}
	s.entry, s.unreadable = entry, entry.Err
	if s.unreadable == nil {
		s.event, s.unreadable = decodeEvent(entry.Data)
	}
	s.stored = !s.event.ended
	if s.stored && s.unreadable == nil {
		s.header = s.header.forEvent(s.event)
	}
	return s, nil
}

// setAside reports whether the outbox has given up on the event, as when it kills its process.
func (s *status) setAside() bool { return s.entry.State == outbox.StateFailed }

func (s *status) state() State {
	switch {
	case s.header.ended():
		return s.header.state()
	case s.setAside(), s.unreadable != nil:
		return StateParked
	case !s.stored:
		return StateAbsent
	default:
		return s.header.state()
	}
}

func (s *status) reason() string {
	switch {
	case s.unreadable != nil:
		return s.unreadable.Error()
	case s.setAside():
		return s.entry.Reason
	default:
		return cmp.Or(s.header.reason, s.entry.Reason)
	}
}
