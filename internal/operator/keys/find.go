package keys

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"slices"
	"strings"
	"time"

	"github.com/onceward/onceward"
)

// NoCaller is the [Filter.Caller] that selects records kept for no caller.
const NoCaller = "none"

// maxMatches bounds what [One] collects: many callers can pick the same key.
const maxMatches = 20

// Reasons for which a key names no single record.
var (
	ErrNotFound  = errors.New("no record has this key")
	ErrAmbiguous = errors.New("several records have this key")
)

// A Filter selects the records that match each field that is set.
type Filter struct {
	Name      string
	Caller    string // a Record.Caller, or NoCaller
	Prefix    string // of the client's key
	Path      string // the start of a request's
	Method    string // an HTTP method, an RPC's full method, or "/pkg.Service/"
	Status    int    // of a stored response
	State     onceward.State
	OlderThan time.Duration
}

func (f Filter) matches(r Record) bool {
	return (f.Caller == "" || f.Caller == r.Caller || f.Caller == NoCaller && r.Caller == "") &&
		(f.State == "" || f.State == r.State) && (f.Status == 0 || f.Status == r.Status) &&
		strings.HasPrefix(r.Path, f.Path) && (f.Method == "" || r.hasMethod(f.Method)) &&
		strings.HasPrefix(r.ClientKey, f.Prefix) && r.Age >= f.OlderThan
}

func (f Filter) query() onceward.Query {
	return onceward.Query{
		Name:       f.Name,
		KeyPrefix:  f.Prefix,
		Unfinished: f.State == onceward.StateRunning || f.State == onceward.StateInDoubt,
	}
}

// Get returns the record that is stored under a name and key. To be absent or damaged is no error.
func Get(ctx context.Context, g *onceward.Guard, name, key string) (Record, error) {
	e, err := g.Get(ctx, name, key)
	if e.State == onceward.StateDamaged {
		err = nil
	}
	return newRecord(e), err
}

// List yields the records that match f, and stops after an error. It holds one
// page of the store in memory.
func List(ctx context.Context, g *onceward.Guard, f Filter) iter.Seq2[Record, error] {
	return walk(ctx, g, pass{query: f.query(), wants: f.matches})
}

func walk(ctx context.Context, g *onceward.Guard, passes ...pass) iter.Seq2[Record, error] {
	return func(yield func(Record, error) bool) {
		for _, p := range passes {
			for e, err := range g.List(ctx, p.query) {
				if err != nil {
					yield(Record{}, err)
					return
				}
				if r := newRecord(e); p.wants(r) && !yield(r, nil) {
					return
				}
			}
		}
	}
}

// Find yields the records that have the client's key and match f, whose prefix
// is ignored. A key in double quotes also stands for its content, which covers
// both the header's quoted form and what [Printable] prints.
func Find(ctx context.Context, g *onceward.Guard, f Filter, key string) iter.Seq2[Record, error] {
	var passes []pass
	for _, spelling := range spellings(key) {
		passes = append(passes, f.exactly(spelling)...)
	}
	return walk(ctx, g, passes...)
}

// One returns the only record that [Find] yields, as a slice of one. With
// [ErrAmbiguous] it returns some of the rivals. A version other than 0 picks
// that record, and gives [onceward.ErrChanged] if it is gone.
func One(ctx context.Context, g *onceward.Guard, f Filter, key string, version uint64) ([]Record, error) {
	var found []Record
	for r, err := range Find(ctx, g, f, key) {
		switch {
		case err != nil:
			return nil, err
		case r.Version == version:
			return []Record{r}, nil
		case len(found) < maxMatches && !slices.ContainsFunc(found, r.sameCall):
			found = append(found, r)
		}
	}
	switch {
	case len(found) == 0:
		return nil, ErrNotFound
	case version != 0:
		return found, fmt.Errorf("%w: no record of this key has version %s", onceward.ErrChanged, FormatVersion(version))
	case len(found) > 1:
		return found, ErrAmbiguous
	default:
		return found, nil
	}
}
