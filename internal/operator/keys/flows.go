package keys

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/onceward/onceward"
	"github.com/onceward/onceward/internal/database"
	"github.com/onceward/onceward/internal/eventtable"
	"github.com/onceward/onceward/internal/inside"
)

// ErrUnfinishedFlow refuses a change to an outcome on which a flow may have acted.
var ErrUnfinishedFlow = errors.New("it belongs to a flow that has not ended, which could then do a step twice, or undo the wrong thing")

// FlowOf returns the flow whose steps or states are stored under a name.
func FlowOf(recordName string) (name string, isFlow bool) {
	if name, isStep := strings.CutPrefix(recordName, inside.StepPrefix); isStep {
		return name, true
	}
	return strings.CutPrefix(recordName, inside.FlowPrefix)
}

// Run returns the flow that r belongs to, and the key of its run.
func (r Record) Run() (flow, key string, isFlow bool) {
	flow, isFlow = FlowOf(r.Name)
	if strings.HasPrefix(r.Name, inside.StepPrefix) {
		return flow, inside.FlowKeyOf(r.Key), true
	}
	return flow, r.Key, isFlow
}

// protectFlow refuses a record of a run that a service can still resume. The outbox's rows tell
// that with no encryption key, and count a run that has ended until a service has cleared it away.
func protectFlow(ctx context.Context, g *onceward.Guard, r Record) error {
	settings := inside.SettingsOf(g)
	db := database.Of(settings.Store)
	flow, key, isFlow := r.Run()
	if !isFlow || db == nil {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, settings.StoreTimeout)
	defer cancel()
	switch found, err := hasRun(ctx, db, flow, key); {
	case err != nil:
		return fmt.Errorf("%w: %w", onceward.ErrUnavailable, err)
	case found:
		return ErrUnfinishedFlow
	default:
		return nil
	}
}

func hasRun(ctx context.Context, db database.DB, flow, key string) (bool, error) {
	if exists, err := eventtable.Exists(ctx, db); !exists {
		return false, err
	}
	table, err := eventtable.Open(ctx, db, inside.FlowPrefix+flow)
	if err != nil {
		return false, err
	}
	row, err := table.Find(ctx, key)
	return row != nil, err
}
