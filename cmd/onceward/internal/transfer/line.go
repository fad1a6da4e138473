// Package transfer moves records between stores, as JSON Lines. It works below
// the Guard, so data passes byte for byte and encrypted results stay encrypted.
package transfer

// An export, format 1: a line for each record, and then one that counts them.
//
//	{"format":1,"name":"http","key":"order-42","state":"done","expires_in_ms":5000,"data":"AQMA…"}
//	{"format":1,"end":true,"records":1}
//
// The text is all printable ASCII, which no shell or editor recodes. Any other
// name or key is in name_base64 or key_base64.

import (
	"context"
	"errors"
	"fmt"
	"math"
	"strings"
	"time"

	"github.com/onceward/onceward"
	"github.com/onceward/onceward/internal/inside"
)

const (
	format = 1

	maxData = onceward.MaxResult + 128<<10
	maxLine = 21 << 20 // holds maxData in base64
	maxTTL  = math.MaxInt64 / int64(time.Millisecond)

	// storeTimeout is long, since one page of a listing may scan a large store.
	storeTimeout = time.Minute
)

type line struct {
	Format int `json:"format"`

	Name        string         `json:"name,omitempty"`
	NameBase64  []byte         `json:"name_base64,omitempty"`
	Key         string         `json:"key,omitempty"`
	KeyBase64   []byte         `json:"key_base64,omitempty"`
	State       onceward.State `json:"state,omitempty"`
	Unfinished  bool           `json:"unfinished,omitempty"`
	ExpiresInMS *int64         `json:"expires_in_ms,omitempty"` // nil is never
	Data        []byte         `json:"data,omitempty"`

	End     bool `json:"end,omitempty"`
	Records *int `json:"records,omitempty"`
}

func newLine(rec onceward.Record, state onceward.State) line {
	l := line{Format: format, State: state, Unfinished: rec.Unfinished, Data: rec.Data}
	l.Name, l.NameBase64 = spell(rec.Name)
	l.Key, l.KeyBase64 = spell(rec.Key)
	// Rounded up. A life too long to round is, like zero, for ever.
	if ms := max(rec.TTL-rec.Age-1, 0).Milliseconds() + 1; rec.TTL > 0 && ms <= maxTTL {
		l.ExpiresInMS = &ms
	}
	return l
}

func spell(s string) (plain string, exact []byte) {
	if strings.ContainsFunc(s, func(r rune) bool { return r < ' ' || r > '~' }) {
		return "", []byte(s)
	}
	return s, nil
}

// record returns the record that l describes, with no version.
func (l line) record() (onceward.Record, error) {
	rec := onceward.Record{
		Name: l.Name + string(l.NameBase64), Key: l.Key + string(l.KeyBase64),
		Data: l.Data, Unfinished: l.Unfinished,
	}
	switch {
	case l.Name != "" && l.NameBase64 != nil, l.Key != "" && l.KeyBase64 != nil:
		return rec, errors.New("it has a name or a key both as text and in base64")
	case len(l.Data) > maxData:
		return rec, fmt.Errorf("its data has %d bytes, and the limit is %d", len(l.Data), maxData)
	case l.ExpiresInMS == nil:
	case *l.ExpiresInMS < 1 || *l.ExpiresInMS > maxTTL:
		return rec, fmt.Errorf("expires_in_ms is %d: want 1 to %d, or none for ever", *l.ExpiresInMS, maxTTL)
	default:
		rec.TTL = time.Duration(*l.ExpiresInMS) * time.Millisecond
	}
	// A record that was damaged in its store moves too: it keeps its key from running.
	switch state, err := stateOf(rec); {
	case state == onceward.StateAbsent:
		return rec, errors.New("its data is not that of a key in use")
	case state == onceward.StateDamaged && l.State != state:
		return rec, fmt.Errorf("its data cannot be read: %w", errors.Unwrap(err))
	case state == onceward.StateDamaged:
		return rec, nil
	default:
		return rec, err
	}
}

// stateSuspended is for a request or a message that waits for a retry to resume its flow. The Guard
// calls its key absent, but without the record a retry with another body would be accepted.
const stateSuspended onceward.State = "suspended"

// stateOf has a Guard read rec, since nothing else understands its data.
func stateOf(rec onceward.Record) (onceward.State, error) {
	rec.Version = 1
	g, err := onceward.New(oneRecord{rec: rec}, onceward.Logger(nil))
	if err != nil {
		return "", err
	}
	e, err := g.Get(context.Background(), rec.Name, rec.Key)
	if e.State == onceward.StateAbsent && inside.Records.HandedOver(rec.Data) {
		return stateSuspended, err
	}
	return e.State, err
}

// oneRecord is as much of a store as Guard.Get needs.
type oneRecord struct {
	onceward.Store
	rec onceward.Record
}

func (s oneRecord) Get(context.Context, string, string) (onceward.Record, error) { return s.rec, nil }
