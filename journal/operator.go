package journal

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	operator "github.com/onceward/onceward/internal/operator/queue"
	"github.com/onceward/onceward/journal/internal/segment"
	"github.com/onceward/onceward/journal/internal/wal"
)

type lender = operator.Lender

// operated is a journal as an [operator.Queue], which describes its methods.
type operated[E any] struct{ *Journal[E] }

func (j operated[E]) Dir() string { return j.files.Dir }

func (j operated[E]) Stats(context.Context) (operator.Stats, error) {
	if j.life.Err() != nil {
		return operator.Stats{}, ErrClosed
	}
	s := j.Journal.Stats()
	return operator.Stats{Pending: s.Pending, Failed: s.Failed, OldestPending: s.OldestPending, Bytes: s.Bytes, UpstreamDown: j.schedule.targetDown()}, nil
}

func (j operated[E]) Page(ctx context.Context, state operator.State, cursor string, limit int) (events []operator.Event, next string, err error) {
	var after wal.Place
	if after.Posted, after.Tag, err = operator.ParseCursor(cursor); err != nil {
		return nil, "", err
	}
	if err := j.enter(); err != nil {
		return nil, "", err
	}
	defer j.busy.Done()
	size := 0
	for i, v := range j.log.After(after, limit+1, func(s segment.State) bool { return state == "" || state == operatorState(s) }) {
		if i == limit || size >= operator.PageBytes {
			return events, next, nil
		}
		switch e, err := j.event(ctx, v); {
		case errors.Is(err, operator.ErrChanged):
		case err != nil:
			return nil, "", err
		default:
			events, size = append(events, e), size+len(e.Data)
		}
		next = operator.Cursor(v.Posted, v.Tag)
	}
	return events, "", nil
}

func operatorState(s segment.State) operator.State {
	if s == segment.Failed {
		return operator.Failed
	}
	return operator.Pending
}

func (j operated[E]) event(ctx context.Context, v wal.View) (operator.Event, error) {
	stored, err := describe(ctx, j.log, v.Entry)
	if errors.Is(err, wal.ErrGone) {
		return operator.Event{}, operator.ErrChanged
	}
	if err != nil {
		return operator.Event{}, fmt.Errorf("journal: %w", err)
	}
	e := operator.Event{
		ID: stored.ID, Version: j.versionOf(v), State: operatorState(v.State), Posted: stored.Posted,
		Attempts: int(v.Attempts), Reason: v.Reason, Data: stored.Data,
	}
	if e.State == operator.Pending && v.Crashes == 0 && !j.files.Paused { // no other is on the schedule
		e.Due = j.schedule.dueOf(v.Entry)
	}
	return e, nil
}

// versionOf starts with the event's place. It names this run of the journal too, since retries are counted in memory.
func (j operated[E]) versionOf(v wal.View) string {
	return fmt.Sprintf("%s.%s%d%s", operator.Cursor(v.Posted, v.Tag), j.idPrefix[:8], v.Retries, operatorState(v.State)[:1])
}

// find passes over the whole index only for an event that is not indexed by its id, as failed ones are.
func (j operated[E]) find(ctx context.Context, id, version string) (wal.View, operator.Event, error) {
	var candidates []wal.View
	for _, e := range j.log.Find(id) {
		candidates = append(candidates, j.log.View(e))
	}
	place, _, _ := strings.Cut(version, ".")
	posted, tag, err := operator.ParseCursor(place)
	if err == nil && !j.log.IndexAll && !strings.HasSuffix(version, string(operator.Failed[:1])) {
		candidates = j.log.After(wal.Place{Posted: posted, Tag: tag - 1}, 1, func(segment.State) bool { return true })
	}
	for _, v := range candidates {
		if j.versionOf(v) != version {
			continue
		}
		e, err := j.event(ctx, v)
		if err != nil || e.ID == id {
			return v, e, err
		}
	}
	return wal.View{}, operator.Event{}, operator.ErrChanged
}

func (j operated[E]) Get(ctx context.Context, id, version string) (operator.Event, error) {
	if err := j.enter(); err != nil {
		return operator.Event{}, err
	}
	defer j.busy.Done()
	_, e, err := j.find(ctx, id, version)
	return e, err
}

func (j operated[E]) ByID(ctx context.Context, id string) (operator.Event, error) {
	if err := j.enter(); err != nil {
		return operator.Event{}, err
	}
	defer j.busy.Done()
	for _, entry := range j.log.Find(id) {
		e, err := j.event(ctx, j.log.View(entry))
		if e.ID == id || (err != nil && !errors.Is(err, operator.ErrChanged)) {
			return e, err
		}
	}
	return operator.Event{}, operator.ErrChanged
}

func (j operated[E]) Retry(ctx context.Context, id, version string) error {
	return j.settle(ctx, id, version, segment.Pending)
}

func (j operated[E]) Discard(ctx context.Context, id, version string) error {
	return j.settle(ctx, id, version, segment.Done)
}

func (j operated[E]) settle(ctx context.Context, id, version string, to segment.State) error {
	if err := j.enter(); err != nil {
		return operator.Refusal(err.Error())
	}
	defer j.busy.Done()
	v, e, err := j.find(ctx, id, version)
	switch {
	case err != nil:
		return err
	case e.State != operator.Failed:
		return operator.ErrNotFailed
	case !j.log.Settle(v, to):
		return operator.ErrChanged
	case to == segment.Pending:
		j.schedule.add(v.Entry)
	}
	if err := j.log.Sync(); err != nil {
		return fmt.Errorf("%w: %w", ErrNotSynced, err)
	}
	return nil
}

func (s *schedule) targetDown() bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.target.Down()
}

// dueOf returns when an event's backoff ends, or zero if it has.
func (s *schedule) dueOf(e *wal.Entry) time.Time {
	s.mu.Lock()
	defer s.mu.Unlock()
	if e.Due <= s.now() {
		return time.Time{}
	}
	return s.epoch.Add(e.Due)
}
