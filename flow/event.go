package flow

// An unfinished flow is one event in the outbox "flow:NAME", whose id is the flow's key. Format 1:
//
//	┌────────┬────────┬────────┬─────────────┬───────────────────┐
//	│ format │ ended  │ run    │ fingerprint │ the input's JSON  │
//	│ 1 byte │ 1 byte │ string │ string      │                   │
//	└────────┴────────┴────────┴─────────────┴───────────────────┘

import (
	"fmt"

	"github.com/onceward/onceward/internal/wire"
)

const format = 1

type event struct {
	// ended says that only the TTL is left to set. The flow's records may then be gone, and
	// without this mark it would run anew.
	ended bool
	// run is random, and part of each step's key, so that a key which is used again after its TTL replays nothing.
	run         string
	fingerprint []byte
	input       []byte
}

func (e event) encode() []byte {
	b := []byte{format, 0}
	if e.ended {
		b[1] = 1
	}
	return append(wire.AppendString(wire.AppendString(b, e.run), e.fingerprint), e.input...)
}

func decodeEvent(data []byte) (event, error) {
	if err := checkFormat(data, 2); err != nil {
		return event{}, fmt.Errorf("its event cannot be read: %w", err)
	}
	r := wire.NewReader(data[2:])
	e := event{ended: data[1] != 0, run: r.Text(), fingerprint: r.Bytes(), input: r.Rest()}
	if err := r.Close(); err != nil {
		return event{}, fmt.Errorf("its event cannot be read: %w", err)
	}
	return e, nil
}

func checkFormat(data []byte, leastSize int) error {
	switch {
	case len(data) > 0 && data[0] > format:
		return fmt.Errorf("it has format %d, and this release reads up to %d", data[0], format)
	case len(data) < leastSize || data[0] == 0:
		return wire.ErrMalformed
	default:
		return nil
	}
}
