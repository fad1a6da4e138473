package cli

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/onceward/onceward"
	"github.com/onceward/onceward/internal/database"
	"github.com/onceward/onceward/internal/eventtable"
	"github.com/onceward/onceward/internal/inside"
	"github.com/onceward/onceward/internal/operator/keys"
)

var errUnfinishedFlow = errors.New("it belongs to a flow that has not ended, which could then do a step twice, " +
	`or undo the wrong thing; use "onceward flows", or --force`)

// flowOf returns the flow whose steps or states are stored under a name.
func flowOf(recordName string) (name string, isFlow bool) {
	if name, isStep := strings.CutPrefix(recordName, inside.StepPrefix); isStep {
		return name, true
	}
	return strings.CutPrefix(recordName, inside.FlowPrefix)
}

// unfinishedFlows tells from the outbox's rows which runs a service can still resume. That takes
// no encryption key, and counts a run that has ended until a service has cleared it away.
type unfinishedFlows struct{ db database.DB }

func unfinishedFlowsIn(store any) unfinishedFlows { return unfinishedFlows{database.Of(store)} }

// protect refuses a record that such a run depends on.
func (u unfinishedFlows) protect(ctx context.Context, r keys.Record) error {
	name, isFlow := flowOf(r.Name)
	if !isFlow || u.db == nil {
		return nil
	}
	key := r.Key
	if strings.HasPrefix(r.Name, inside.StepPrefix) {
		key = inside.FlowKeyOf(key)
	}
	switch found, err := u.has(ctx, name, key); {
	case err != nil:
		return fmt.Errorf("%w: %w", onceward.ErrUnavailable, err)
	case found:
		return errUnfinishedFlow
	default:
		return nil
	}
}

func (u unfinishedFlows) has(ctx context.Context, name, key string) (bool, error) {
	ctx, cancel := context.WithTimeout(ctx, keysStoreTimeout)
	defer cancel()
	if exists, err := eventtable.Exists(ctx, u.db); !exists {
		return false, err
	}
	table, err := eventtable.Open(ctx, u.db, inside.FlowPrefix+name)
	if err != nil {
		return false, err
	}
	row, err := table.Find(ctx, key)
	return row != nil, err
}

// refuseExport stops an export of one name, or of all, that would take some of a run and leave the rest.
func (u unfinishedFlows) refuseExport(ctx context.Context, recordName string) error {
	only, isFlow := flowOf(recordName)
	if u.db == nil || (recordName != "" && !isFlow) {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, keysStoreTimeout)
	defer cancel()
	boxes, err := eventtable.Boxes(ctx, u.db)
	var names []string
	for _, box := range boxes {
		if name, ok := strings.CutPrefix(box, inside.FlowPrefix); ok && (recordName == "" || name == only) {
			names = append(names, name)
		}
	}
	if err != nil || len(names) == 0 {
		return err
	}
	return fmt.Errorf("these flows have unfinished runs, which an export does not hold: %s. On another store, a retry would repeat their steps. "+
		`Let them end (see "onceward flows list"), or use --force`, printableList(names))
}

// adviseOnFlow is for a verdict that was given for a run's key, which names its state and not its steps.
func adviseOnFlow(t target) string {
	if len(t.records) != 1 || !strings.HasPrefix(t.records[0].Name, inside.FlowPrefix) || errors.Is(t.err, errUnfinishedFlow) || errors.Is(t.err, onceward.ErrUnavailable) {
		return ""
	}
	return `; this record is a flow's own, and "onceward flows" resolves its steps`
}
