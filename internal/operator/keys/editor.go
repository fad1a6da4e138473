package keys

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"github.com/onceward/onceward"
	"github.com/onceward/onceward/internal/audit"
)

// An Editor makes one operator's changes, and leaves each in the audit trail.
// [audit.OutcomeOf] says what an error of its methods means for the record.
type Editor struct {
	Guard *onceward.Guard
	Trail *audit.Trail
	// By has who acts and why: its Actor, Via, Address and Reason.
	By audit.Entry
	// DryRun makes every check, and no change.
	DryRun bool
	// Force also takes back an outcome on which an unfinished flow depends.
	Force bool
}

// ApplyAt changes the record that is stored under a name and key, if it still has the version
// that the operator saw.
func (ed Editor) ApplyAt(ctx context.Context, c Change, name, key string, version uint64) error {
	r, err := Get(ctx, ed.Guard, name, key)
	switch {
	case err != nil:
		return audit.As(audit.Refused, err)
	case r.State == onceward.StateAbsent || r.Version != version:
		return fmt.Errorf("%w: it was written since it was read, and is now %s", onceward.ErrChanged, r.State)
	default:
		return ed.Apply(ctx, c, r)
	}
}

// Apply changes r, and no later record of its key. A change that r cannot take is refused
// before it reaches the trail.
func (ed Editor) Apply(ctx context.Context, c Change, r Record) error {
	entry := c.describe(ed.By)
	entry.Subject = r.Subject()
	var err error
	if entry.Action != audit.Resolve && !ed.Force {
		err = protectFlow(ctx, ed.Guard, r)
	}
	if err == nil {
		err = c.Check(r)
	}
	if err != nil || ed.DryRun {
		return audit.As(audit.Refused, err)
	}
	return ed.Trail.Do(ctx, entry, func() error {
		err := c.Apply(ctx, ed.Guard, r)
		if errors.Is(err, onceward.ErrUnavailable) || errors.Is(err, onceward.ErrChanged) {
			return err
		}
		return audit.As(audit.Refused, err)
	})
}

// Subject names r in the audit trail.
func (r Record) Subject() audit.Subject {
	s := audit.Key(r.Name, r.Key)
	s.Caller, s.Path = r.Caller, cmp.Or(r.Path, r.RPCMethod)
	return s
}
