package journal

import (
	"bytes"
	"encoding/json"
	"fmt"
	"reflect"

	"github.com/onceward/onceward/internal/value"
)

type jsonCodec struct{}

func (jsonCodec) Marshal(v any) ([]byte, error)      { return json.Marshal(v) }
func (jsonCodec) Unmarshal(data []byte, v any) error { return json.Unmarshal(data, v) }

// With no codec, E is []byte.

func (j *Journal[E]) encode(event E) ([]byte, error) {
	if j.codec == nil {
		return any(event).([]byte), nil
	}
	return j.codec.Marshal(event)
}

// checkIntact returns an error if decoded, which came from payload, is not what was posted.
func (j *Journal[E]) checkIntact(posted, decoded E, payload []byte) error {
	if j.codec == nil || j.allowLossy {
		return nil
	}
	switch codec := j.codec.(type) {
	case jsonCodec:
		if value.SurvivesJSON(reflect.TypeFor[E](), payload) {
			return nil
		}
	case interface{ Equal(a, b any) bool }:
		if !codec.Equal(posted, decoded) {
			return fmt.Errorf("the %T would arrive changed", posted)
		}
		return nil
	}
	return value.Arrives(posted, decoded)
}

func (j *Journal[E]) decode(payload []byte) (E, error) {
	if j.codec == nil {
		return any(bytes.Clone(payload)).(E), nil
	}
	var event E
	if err := j.guarded(func() error { return j.codec.Unmarshal(payload, &event) }); err != nil {
		return event, fmt.Errorf("the event does not decode as %T: %w", event, err)
	}
	return event, nil
}
