package audit

import (
	"context"
	"errors"
	"testing"
)

// brokenRecords hold nothing, and fail with the errors that they are given.
type brokenRecords struct {
	Records
	read, write error
}

func (b brokenRecords) Get(context.Context, string) (Record, error) { return Record{}, b.read }

func (b brokenRecords) Swap(context.Context, uint64, Record) (Record, error) {
	return Record{}, b.write
}

func TestOnlyAStoreThatTurnsAnEntryDownLetsAForgetGoFirst(t *testing.T) {
	fault := errors.New("no")
	for records, want := range map[brokenRecords]bool{
		{write: fault}:                    true,
		{write: context.DeadlineExceeded}: false,
		{read: fault}:                     false,
	} {
		var made, told bool
		trail := &Trail{Records: records, Missed: func(e Entry, _ error) { told = e.Outcome == Done }}
		err := trail.Do(t.Context(), Entry{Action: Forget}, func() error {
			made = true
			return nil
		})
		if made != want || told != want || errors.Is(err, ErrNotRecorded) == want {
			t.Errorf("%+v: made: %t, told: %t, error: %v", records, made, told, err)
		}
	}
}
