package audit

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/onceward/onceward/internal/wire"
)

// DefaultRetention holds in a store where none was ever set.
const DefaultRetention = 400 * 24 * time.Hour

var errBadRetention = errors.New("the stored retention cannot be read, so set it again")

// Retention returns how long new entries live, where zero is for ever.
func (t *Trail) Retention(ctx context.Context) (time.Duration, error) {
	stored, err := t.Records.Get(ctx, retentionKey)
	if err != nil {
		return 0, err
	}
	return decodeRetention(stored)
}

// SetRetention stores how long new entries live, for every writer. If that is a change, it is
// recorded first, with the Actor, Via, Address and Reason of by.
func (t *Trail) SetRetention(ctx context.Context, by Entry, d time.Duration) error {
	for {
		err := t.replaceRetention(ctx, by, d)
		if OutcomeOf(err) != Changed { // each loss is another writer's progress
			return err
		}
	}
}

func (t *Trail) replaceRetention(ctx context.Context, by Entry, d time.Duration) error {
	stored, err := t.Records.Get(ctx, retentionKey)
	if err != nil {
		return err
	}
	old, unreadable := decodeRetention(stored)
	if unreadable == nil && old == d {
		return nil
	}
	from := FormatRetention(old)
	if unreadable != nil {
		from = "an unreadable value"
	}
	e := Entry{Actor: by.Actor, Via: by.Via, Address: by.Address, Action: Configure, Subject: Subject{Kind: KindSetting, Name: "audit", Key: retentionKey}}
	e.Reason = strings.TrimSuffix(fmt.Sprintf("from %s to %s; %s", from, FormatRetention(d), by.Reason), "; ")
	ttl := max(old, d) // a short retention must not take the trace of who set it
	if old == 0 || d == 0 {
		ttl = 0
	}
	entry := newDraft(e, ttl)
	err = t.write(ctx, entry)
	if err == nil {
		err = t.swapRetention(ctx, stored.Version, d)
	} else {
		err = As(Refused, err)
	}
	unfinished := t.finish(context.WithoutCancel(ctx), entry, err)
	if unfinished != nil {
		t.Log.WarnContext(ctx, noOutcome, "error", unfinished)
	}
	return err
}

func (t *Trail) swapRetention(ctx context.Context, old uint64, d time.Duration) error {
	rec := Record{Key: retentionKey, Version: newVersion(), Data: plain(wire.AppendInt(nil, d))}
	stored, err := t.Records.Swap(ctx, old, rec)
	switch {
	case err != nil:
		return writeError{err}
	case stored.Version != rec.Version:
		return As(Changed, errors.New("another writer set the retention first"))
	default:
		return nil
	}
}

// FormatRetention writes a retention for people to read.
func FormatRetention(d time.Duration) string {
	const day = 24 * time.Hour
	switch {
	case d == 0:
		return "for ever"
	case d%day == 0:
		return fmt.Sprintf("%dd", d/day)
	default:
		return d.String()
	}
}

func decodeRetention(stored Record) (d time.Duration, err error) {
	if stored.Version == 0 {
		return DefaultRetention, nil
	}
	r, err := open(stored.Data, nil, nil)
	if err == nil {
		d = time.Duration(r.Int())
		err = r.Close()
	}
	if err != nil {
		return 0, fmt.Errorf("%w: %w", errBadRetention, err)
	}
	return d, nil
}
