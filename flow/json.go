package flow

import (
	"context"
	"encoding/json"
	"fmt"
	"reflect"
	"sync"

	"github.com/onceward/onceward/internal/value"
)

// encode fails unless the JSON decodes to the same value, which it also returns.
func encode[T any](v T) (data []byte, decoded T, err error) {
	if data, err = json.Marshal(v); err != nil {
		return nil, decoded, err
	}
	if len(data) > maxValue {
		return nil, decoded, fmt.Errorf("it has %d bytes of JSON, over the limit of %d", len(data), maxValue)
	}
	if err := value.DecodeWhole(data, &decoded); err != nil {
		return nil, decoded, err
	}
	return data, decoded, value.Compare(v, decoded)
}

// overJSON returns fn as a function of stored bytes.
func overJSON[In, Out any](fn func(context.Context, In) (Out, error)) func(context.Context, []byte) ([]byte, error) {
	return func(ctx context.Context, input []byte) ([]byte, error) {
		var in In
		if err := value.DecodeWhole(input, &in); err != nil {
			return nil, attemptFrom(ctx).park(causeCode, fmt.Errorf("its input no longer decodes as %T: %w", in, err))
		}
		out, err := fn(ctx, in)
		if err != nil {
			return nil, err
		}
		result, _, err := encode(out)
		if err != nil {
			return nil, attemptFrom(ctx).park(causeCode, fmt.Errorf("its result cannot be stored: %w", err))
		}
		return result, nil
	}
}

// canonOf returns the form in which inputs are compared. It leaves out fields that are zero,
// so a retry still matches after a field was added.
func canonOf[In any]() (*value.Canon, error) {
	t := reflect.TypeFor[In]()
	var fields *value.Selection
	if value.HasFields(t) {
		fields, _ = value.Select(t, nil, true) // every field, whatever identity the type states
	}
	return value.NewCanon(t, fields, false)
}

var checkedTypes sync.Map // the types that checkType has passed

// checkType refuses a type that JSON cannot bring back.
func checkType(t reflect.Type) error {
	if _, passed := checkedTypes.Load(t); passed {
		return nil
	}
	err := value.CheckJSON(t)
	if err == nil {
		checkedTypes.Store(t, nil)
	}
	return err
}
