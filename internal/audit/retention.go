package audit

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/onceward/onceward/internal/wire"
)

// DefaultRetention holds in a store where none was ever set.
const DefaultRetention = 400 * 24 * time.Hour

var errBadRetention = errors.New("the stored retention cannot be read, so set it again")

// KeepRetention returns how long new entries live, where zero is for ever. If t has a retention
// of its own, it stores that, so that writers with none follow it and not the default.
func (t *Trail) KeepRetention(ctx context.Context) (time.Duration, error) {
	stored, err := t.Records.Get(ctx, retentionKey)
	if err != nil {
		return 0, err
	}
	if t.Retention == nil {
		return decodeRetention(stored)
	}
	data := plain(wire.AppendInt(nil, *t.Retention))
	if string(data) != string(stored.Data) { // of two that set it at once, either may win
		_, err = t.Records.Swap(ctx, stored.Version, Record{Key: retentionKey, Version: newVersion(), Data: data})
	}
	return *t.Retention, err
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
