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

// unfinishedFlows tells from the outbox's rows which runs a service can still resume. That takes
// no encryption key, and counts a run that has ended until a service has cleared it away.
type unfinishedFlows struct{ db database.DB }

func unfinishedFlowsIn(store any) unfinishedFlows { return unfinishedFlows{database.Of(store)} }

// refuseExport stops an export of one name, or of all, that would take some of a run and leave the rest.
func (u unfinishedFlows) refuseExport(ctx context.Context, recordName string) error {
	only, isFlow := keys.FlowOf(recordName)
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
	if len(t.records) != 1 || !strings.HasPrefix(t.records[0].Name, inside.FlowPrefix) || errors.Is(t.err, keys.ErrUnfinishedFlow) || errors.Is(t.err, onceward.ErrUnavailable) {
		return ""
	}
	return `; this record is a flow's own, and "onceward flows" resolves its steps`
}
