package flow

// A flow's header is the record of its key under the name "flow:NAME". It is first written when
// there is something to say: the flow is parked, aborted, or at its end. Its result, format 1:
//
//	┌────────┬────────┬────────┬────────┬────────┬────────┬──────────────────────────────────┐
//	│ format │ phase  │ cause  │ run    │ reason │ stuck  │ the result's JSON, or the        │
//	│ 1 byte │ 1 byte │ 1 byte │ string │ string │ string │ permanent error of the abort     │
//	└────────┴────────┴────────┴────────┴────────┴────────┴──────────────────────────────────┘

import (
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/onceward/onceward"
	"github.com/onceward/onceward/internal/inside"
	"github.com/onceward/onceward/internal/wire"
)

// A phase only ever rises. The numbers are stored.
type phase byte

const (
	phaseSteps phase = iota
	phaseUndos
	phaseDone
	phaseUndone
	phaseDiscarded
)

// A cause is why a flow is parked. The numbers are stored.
type cause byte

const (
	notParked cause = iota
	causeDoubt
	causeCode   // it has changed, panics, or breaks a rule
	causeRecord // a step's result was not kept, or an undo failed for good
)

type header struct {
	phase   phase
	cause   cause
	run     string
	reason  string // of the parking
	stuck   string // under causeRecord, the key of that record
	outcome []byte

	// These are its record's.
	version     uint64 // zero if there is none
	fingerprint []byte
	age         time.Duration
	expiresIn   time.Duration
}

func (h *header) ended() bool { return h.phase >= phaseDone }

// isStuckAt reports whether a record that is done is what has parked the flow. The header is
// rewritten only when an attempt ends, so it can name an undo that has since run again and succeeded.
func (h *header) isStuckAt(record onceward.Entry) bool {
	undone := strings.HasSuffix(record.Key, undoSuffix) && record.Err == nil && !record.Resolved
	return h.cause == causeRecord && h.stuck == record.Key && record.State == onceward.StateDone && !undone
}

// forEvent returns the header of the flow that ev stands for.
func (h *header) forEvent(ev event) header {
	if h.ended() || h.run == ev.run {
		return *h
	}
	return header{run: ev.run, fingerprint: ev.fingerprint, version: h.version}
}

func (h *header) unparked() header {
	next := *h
	next.cause, next.reason, next.stuck = notParked, "", ""
	return next
}

func (h *header) state() State {
	switch {
	case h.phase == phaseDone:
		return StateDone
	case h.phase == phaseUndone:
		return StateUndone
	case h.phase == phaseDiscarded:
		return StateDiscarded
	case h.cause != notParked:
		return StateParked
	default:
		return StatePending
	}
}

// failure returns the permanent error of a flow that was aborted, or nil.
func (h *header) failure() error {
	if h.phase == phaseSteps || h.phase == phaseDone {
		return nil
	}
	permanent, _ := inside.Records.Thaw(h.outcome) // decodeHeader has checked it
	return permanent
}

func (h *header) encode() []byte {
	b := []byte{format, byte(h.phase), byte(h.cause)}
	for _, text := range []string{h.run, h.reason, h.stuck} {
		b = wire.AppendString(b, text)
	}
	return append(b, h.outcome...)
}

func decodeHeader(data []byte) (header, error) {
	if err := checkFormat(data, 3); err != nil {
		return header{}, err
	}
	r := wire.NewReader(data[3:])
	h := header{phase: phase(data[1]), cause: cause(data[2]), run: r.Text(), reason: r.Text(), stuck: r.Text(), outcome: r.Rest()}
	err := r.Close()
	switch {
	case err != nil, h.phase == phaseSteps, h.phase == phaseDone:
	case h.phase > phaseDiscarded:
		err = wire.ErrMalformed
	default:
		_, err = inside.Records.Thaw(h.outcome)
	}
	return h, err
}

// header returns the zero header if there is none.
func (r records) header(ctx context.Context, key string) (header, error) {
	e, err := r.guard.Get(ctx, r.headers, key)
	if err != nil || e.State == onceward.StateAbsent {
		return header{}, err
	}
	if e.Err != nil {
		return header{}, e.Err
	}
	h, err := decodeHeader(e.Result)
	if err != nil {
		return header{}, &onceward.RefusedError{Name: r.headers, Key: key, Reason: onceward.ErrDamaged, Cause: err}
	}
	h.version, h.fingerprint, h.age, h.expiresIn = e.Version, e.Fingerprint, e.Age, e.ExpiresIn
	return h, nil
}

// putHeader returns onceward.ErrChanged if the header has been written since h was read.
func (r records) putHeader(ctx context.Context, key string, h header) (header, error) {
	note := fmt.Sprintf("the flow is %s", h.state())
	if h.phase == phaseUndos && h.cause == notParked {
		note = "the flow is aborted"
	}
	record := inside.Record{Name: r.headers, Key: key, Note: note, Fingerprint: h.fingerprint, Result: h.encode()}
	version, err := inside.Records.Put(ctx, r.guard, record, h.version)
	h.version, h.age = version, 0
	return h, err
}
