package onceward

import (
	"encoding/json"
	"errors"
	"fmt"
	"reflect"

	"github.com/onceward/onceward/internal/value"
)

// A Codec turns results into bytes and back. Unmarshal is given a pointer to a
// zero result.
//
// Each new result is decoded again and compared with the original, so that a
// replay never silently differs. For values with hidden state, such as protobuf
// messages, a codec can do the comparing with a method
//
//	Equal(original, decoded any) bool
type Codec interface {
	Marshal(v any) ([]byte, error)
	Unmarshal(data []byte, v any) error
}

type jsonCodec struct{}

func (jsonCodec) Marshal(v any) ([]byte, error)      { return json.Marshal(v) }
func (jsonCodec) Unmarshal(data []byte, v any) error { return json.Unmarshal(data, v) }

// strictJSON refuses a field that the result has no place for.
type strictJSON struct{ jsonCodec }

func (strictJSON) Unmarshal(data []byte, v any) error { return value.DecodeWhole(data, v) }

// strict returns the codec for a result that a person wrote, in which a misspelt
// field would otherwise replay as a zero.
func strict(codec Codec) Codec {
	if _, ok := codec.(jsonCodec); ok {
		return strictJSON{}
	}
	return codec
}

func (s *settings) resultCodec() Codec {
	if s.codec == nil {
		return jsonCodec{}
	}
	return s.codec
}

// refuseToEncode is the encoder for a key whose result's format only its adapter knows.
func refuseToEncode(any) ([]byte, error) {
	return nil, errors.New("this key's results are not JSON, so give an Encoded one, or for a request use oncehttp.Happened")
}

// encodeResult fails unless the bytes decode to the same value.
func encodeResult[T any](codec Codec, result T) (data []byte, err error) {
	defer func() { // the work is done, and a codec's bug must not put that in doubt
		if p := recover(); p != nil {
			err = fmt.Errorf("encoding the result panicked: %v", p)
		}
	}()
	if data, err = codec.Marshal(result); err != nil {
		return nil, err
	}
	if err := checkSize(data); err != nil {
		return nil, err
	}
	if _, ok := strict(codec).(strictJSON); ok && value.SurvivesJSON(reflect.TypeFor[T](), data) {
		return data, nil
	}
	decoded, err := decodeResult[T](codec, data)
	if err != nil {
		return nil, err
	}
	if own, ok := codec.(interface{ Equal(a, b any) bool }); ok {
		if !own.Equal(result, decoded) {
			return nil, fmt.Errorf("the %T would come back changed", result)
		}
		return data, nil
	}
	return data, value.Compare(result, decoded)
}

func decodeResult[T any](codec Codec, data []byte) (T, error) {
	var result, zero T
	if err := codec.Unmarshal(data, &result); err != nil {
		return zero, fmt.Errorf("the result does not decode as %T: %w", zero, err)
	}
	return result, nil
}
