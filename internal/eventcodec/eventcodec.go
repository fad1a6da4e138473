// Package eventcodec turns the events of the Journal and the outbox into bytes and back.
package eventcodec

import (
	"bytes"
	"encoding/json"
	"fmt"
	"reflect"

	"github.com/onceward/onceward/internal/value"
)

// A Format is an onceward.Codec.
type Format interface {
	Marshal(v any) ([]byte, error)
	Unmarshal(data []byte, v any) error
}

type jsonFormat struct{}

func (jsonFormat) Marshal(v any) ([]byte, error)      { return json.Marshal(v) }
func (jsonFormat) Unmarshal(data []byte, v any) error { return json.Unmarshal(data, v) }

// A Codec is for events of type E.
type Codec[E any] struct {
	format Format // nil if E is []byte, and is kept as it is
}

// New takes nil for the default: a []byte as it is, and any other type as JSON.
func New[E any](format Format) Codec[E] {
	if _, raw := any(new(E)).(*[]byte); format == nil && !raw {
		format = jsonFormat{}
	}
	return Codec[E]{format}
}

// Encode may return the event's own memory.
func (c Codec[E]) Encode(event E) ([]byte, error) {
	if c.format == nil {
		return any(event).([]byte), nil
	}
	return c.format.Marshal(event)
}

// Decode turns a panic of the format into an error.
func (c Codec[E]) Decode(payload []byte) (E, error) {
	if c.format == nil {
		return any(bytes.Clone(payload)).(E), nil
	}
	return c.unmarshal(payload)
}

// unmarshal is apart from Decode because its event lives on the heap.
func (c Codec[E]) unmarshal(payload []byte) (event E, err error) {
	defer func() {
		if p := recover(); p != nil {
			err = fmt.Errorf("panic: %v", p)
		}
		if err != nil {
			err = fmt.Errorf("the event does not decode as %T: %w", event, err)
		}
	}()
	err = c.format.Unmarshal(payload, &event)
	return event, err
}

// Certain reports whether payload is sure to decode to the event that it was made from.
func (c Codec[E]) Certain(payload []byte) bool {
	return c.format == nil || (c.format == jsonFormat{} && value.SurvivesJSON(reflect.TypeFor[E](), payload))
}

// Compare returns an error if decoded is not what was posted.
func (c Codec[E]) Compare(posted, decoded E) error {
	own, ok := c.format.(interface{ Equal(a, b any) bool })
	switch {
	case !ok:
		return value.Arrives(posted, decoded)
	case !own.Equal(posted, decoded):
		return fmt.Errorf("the %T would arrive changed", posted)
	default:
		return nil
	}
}
