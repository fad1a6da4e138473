package journal

import (
	"bytes"
	"encoding/json"
	"fmt"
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
