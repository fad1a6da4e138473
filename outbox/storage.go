package outbox

// An event's data, and the reason for its last failure, format 1:
//
//	┌────────┬────────┬──────────────────────────┬─────────────────────────────────────────┐
//	│ format │ flags  │ traceparent, tracestate  │ the encoded event, or the reason's text │
//	│ 1 byte │ 1 byte │ two strings, with flag 2 │ with flag 1, encrypted by package seal  │
//	└────────┴────────┴──────────────────────────┴─────────────────────────────────────────┘

import (
	"context"
	"errors"
	"fmt"
	"log/slog"

	"github.com/onceward/onceward"
	"github.com/onceward/onceward/internal/database"
	"github.com/onceward/onceward/internal/eventtable"
	"github.com/onceward/onceward/internal/inside"
	"github.com/onceward/onceward/internal/tracing"
	"github.com/onceward/onceward/internal/wire"
)

const (
	dataFormat    = 1
	flagEncrypted = 1
	flagTraced    = 2
)

var (
	errDamaged     = errors.New("it is damaged")
	errNewerFormat = errors.New("it has a format that this release does not know")
)

// storage is where an outbox's events are, and what it takes from its Guard.
type storage struct {
	name     string
	guard    *onceward.Guard
	settings inside.Settings
	db       database.DB
	table    *eventtable.Table
}

func databaseOf(g *onceward.Guard) (database.DB, error) {
	if g == nil {
		return nil, errors.New("the Guard is nil")
	}
	if db := database.Of(inside.SettingsOf(g).Store); db != nil {
		return db, nil
	}
	return nil, ErrNoSQL
}

func openStorage(ctx context.Context, g *onceward.Guard, name string) (*storage, error) {
	if name == "" || len(name) > onceward.MaxName {
		return nil, fmt.Errorf("%w: the name has %d bytes, and needs 1 to %d", onceward.ErrInvalidKey, len(name), onceward.MaxName)
	}
	db, err := databaseOf(g)
	if err != nil {
		return nil, err
	}
	s := &storage{name: name, guard: g, settings: inside.SettingsOf(g), db: db}
	s.table, err = eventtable.Open(ctx, db, name)
	return s, err
}

// limit gives one operation on the database its deadline.
func (s *storage) limit(ctx context.Context) (context.Context, context.CancelFunc) {
	return context.WithTimeout(ctx, s.settings.StoreTimeout)
}

// do runs one operation within that deadline.
func (s *storage) do(ctx context.Context, op func(context.Context) error) error {
	ctx, cancel := s.limit(ctx)
	defer cancel()
	return op(ctx)
}

func (s *storage) peek(ctx context.Context) (eventtable.Outlook, error) {
	ctx, cancel := s.limit(ctx)
	defer cancel()
	return s.table.Peek(ctx)
}

// load returns a row's data, which it reads unless that came with the row. It is nil if the row is gone.
func (s *storage) load(ctx context.Context, seq int64, inline []byte) ([]byte, error) {
	if inline != nil {
		return inline, nil
	}
	ctx, cancel := s.limit(ctx)
	defer cancel()
	return s.table.Data(ctx, seq)
}

// binding ties encrypted bytes to their column and event, so that they open nowhere else.
func (s *storage) binding(column, id string) []byte {
	return wire.AppendString(wire.AppendString([]byte("outbox "+column), s.name), id)
}

func (s *storage) pack(column, id string, plain []byte, origin tracing.Origin) []byte {
	head := []byte{dataFormat, 0}
	if origin.Parent != "" {
		head[1] |= flagTraced
		head = origin.Append(head)
	}
	if s.settings.Keys == nil {
		return append(head, plain...)
	}
	head[1] |= flagEncrypted
	return append(head, s.settings.Keys.Seal(plain, s.binding(column, id))...)
}

func (s *storage) unpack(column, id string, stored []byte) (plain []byte, origin tracing.Origin, err error) {
	if len(stored) < 2 || stored[0] == 0 {
		return nil, origin, errDamaged
	}
	format, flags, r := stored[0], stored[1], wire.NewReader(stored[2:])
	if format > dataFormat || flags&^(flagEncrypted|flagTraced) != 0 {
		return nil, origin, fmt.Errorf("%w: %d, with flags %#x", errNewerFormat, format, flags)
	}
	if flags&flagTraced != 0 {
		origin = tracing.ReadOrigin(r)
	}
	plain = r.Rest()
	if r.Close() != nil {
		return nil, origin, errDamaged
	}
	if flags&flagEncrypted != 0 {
		plain, err = s.settings.Keys.Open(plain, s.binding(column, id))
	}
	return plain, origin, err
}

// report logs. A logger that panics costs only its line.
func (s *storage) report(level slog.Level, message string, attrs ...any) {
	defer func() { _ = recover() }()
	s.guard.Logger().Log(context.Background(), level, "outbox: "+message, append([]any{"outbox", s.name}, attrs...)...)
}
