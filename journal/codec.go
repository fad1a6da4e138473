package journal

import (
	"bytes"
	"encoding/json"
	"fmt"
)

// defaultCodec keeps a []byte as it is, and anything else as JSON.
type defaultCodec struct{ raw bool }

func (c defaultCodec) Marshal(v any) ([]byte, error) {
	if c.raw {
		return v.([]byte), nil
	}
	return json.Marshal(v)
}

func (c defaultCodec) Unmarshal(data []byte, v any) error {
	if c.raw {
		*v.(*[]byte) = bytes.Clone(data)
		return nil
	}
	return json.Unmarshal(data, v)
}

func (j *Journal[E]) decode(payload []byte) (event E, err error) {
	if err := j.guarded(func() error { return j.codec.Unmarshal(payload, &event) }); err != nil {
		return event, fmt.Errorf("the event does not decode as %T: %w", event, err)
	}
	return event, nil
}
