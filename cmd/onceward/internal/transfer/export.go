package transfer

import (
	"bufio"
	"context"
	"encoding/json"
	"io"

	"github.com/onceward/onceward"
)

// Exported counts the records of an export.
type Exported struct {
	Records int `json:"exported"`
	// Running counts those among them whose outcome is still to come.
	Running int `json:"running"`
	// Damaged counts those that this release cannot read.
	Damaged int `json:"damaged"`
}

// Export writes the records that match q, holding one page of the store in
// memory. It calls progress after each. Only a whole export gets its last line.
func Export(ctx context.Context, store onceward.Store, q onceward.Query, w io.Writer, progress func()) (Exported, error) {
	var count Exported
	buffered := bufio.NewWriterSize(w, 64<<10)
	out := json.NewEncoder(buffered)
	for cursor, more := "", true; more; more = cursor != "" {
		pageCtx, cancel := context.WithTimeout(ctx, storeTimeout)
		page, next, err := store.List(pageCtx, q, cursor)
		cancel()
		if err != nil {
			return count, err
		}
		for _, rec := range page {
			state, _ := stateOf(rec) // the state tells of damage
			if state == onceward.StateAbsent {
				continue // the marker of a released key
			}
			if err := out.Encode(newLine(rec, state)); err != nil {
				return count, err
			}
			count.Records++
			if state == onceward.StateRunning {
				count.Running++
			}
			if state == onceward.StateDamaged {
				count.Damaged++
			}
			progress()
		}
		cursor = next
	}
	if err := out.Encode(line{Format: format, End: true, Records: &count.Records}); err != nil {
		return count, err
	}
	return count, buffered.Flush()
}
