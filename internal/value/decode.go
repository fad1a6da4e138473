package value

import (
	"bytes"
	"encoding/json"
)

// DecodeWhole is json.Unmarshal that refuses a member which v has no place for, as after a
// field was renamed. A member that v's own encoding makes again is no loss.
func DecodeWhole(data []byte, v any) error {
	if !json.Valid(data) { // a Decoder would stop at the end of the first value
		return json.Unmarshal(data, v)
	}
	decoder := json.NewDecoder(bytes.NewReader(data))
	decoder.DisallowUnknownFields()
	err := decoder.Decode(v)
	if err != nil && json.Unmarshal(data, v) == nil {
		if again, _ := json.Marshal(v); bytes.Equal(again, data) {
			return nil
		}
	}
	return err
}
