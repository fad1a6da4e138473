package onceward

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"time"

	"github.com/onceward/onceward/internal/audit"
	"github.com/onceward/onceward/internal/database"
)

func init() {
	audit.Of = func(guard any) *audit.Trail { return guard.(*Guard).trail() }
	audit.GuardErrors = map[error]audit.Outcome{ErrChanged: audit.Changed, ErrInProgress: audit.Refused}
}

// SetAuditRetention sets how long new entries of the audit trail are kept, where zero is for
// ever. The store remembers it, so it holds for every Guard, console and command that uses the
// store. Until it is first set, it is 400 days. Older entries keep the life that they were given.
// A change is itself recorded, under the name of the program.
func (g *Guard) SetAuditRetention(ctx context.Context, d time.Duration) error {
	if d < 0 {
		return fmt.Errorf("onceward: the audit retention is %v, and must be zero or more", d)
	}
	program, _ := os.Executable() // if it is unknown, the entry has no actor
	_, program = filepath.Split(program)
	return g.trail().SetRetention(ctx, audit.Entry{Actor: program, Via: audit.Service}, d)
}

func (g *Guard) trail() *audit.Trail {
	return &audit.Trail{Records: auditRecords{&g.store}, InOrder: database.Of(g.store.store) != nil, Keys: g.keys, Log: g.Logger()}
}

// auditRecords keeps the trail's data in the notes of released records. Those count as absent,
// in older releases too, so nothing lists, counts, resolves or forgets them as keys.
type auditRecords struct{ store *timedStore }

func (a auditRecords) Get(ctx context.Context, key string) (audit.Record, error) {
	return unwrapAudit(a.store.get(ctx, id{audit.Name, key}))
}

func (a auditRecords) Swap(ctx context.Context, old uint64, rec audit.Record) (audit.Record, error) {
	env := envelope{kind: kindReleased, note: string(rec.Data)}
	return unwrapAudit(a.store.swap(ctx, old, Record{Name: audit.Name, Key: rec.Key, Version: rec.Version, Data: env.encode(), TTL: rec.TTL}))
}

func (a auditRecords) List(ctx context.Context, prefix, cursor string) ([]audit.Record, string, error) {
	stored, next, err := a.store.list(ctx, Query{Name: audit.Name, KeyPrefix: prefix}, cursor)
	if err != nil {
		return nil, "", storeFault(err)
	}
	page := make([]audit.Record, len(stored))
	for i, rec := range stored {
		page[i], _ = unwrapAudit(rec, nil)
	}
	return page, next, nil
}

func unwrapAudit(rec Record, err error) (audit.Record, error) {
	if err != nil {
		return audit.Record{}, storeFault(err)
	}
	env, _, _ := inspect(rec)
	return audit.Record{Key: rec.Key, Version: rec.Version, Data: []byte(env.note), TTL: rec.TTL}, nil
}
