package value_test

import (
	"encoding/json"
	"errors"
	"strings"
	"testing"

	"github.com/onceward/onceward/internal/value"
)

func TestAValueInAnInterfaceMustNotArriveEmpty(t *testing.T) {
	type money struct{ cents int }
	type order struct {
		Price money
		Note  any
		seen  bool
	}
	type sparse struct {
		Items []int `json:",omitempty"`
	}
	boom := errors.New("boom")
	for name, tc := range map[string]struct {
		v    any
		lost bool
	}{
		"an error":             {boom, true},
		"errors in a slice":    {[]error{boom}, true},
		"an error in a struct": {&order{Note: boom}, true},
		"only hidden fields":   {money{5}, true},
		"an ordinary struct":   {order{Price: money{5}, seen: true}, false},
		"a zero struct":        {&money{}, false},
		"an empty map":         {map[int]int{}, false},
		"an omitted slice":     {sparse{[]int{}}, false},
		"raw JSON":             {json.RawMessage("{}"), false},
		"nil":                  {nil, false},
	} {
		posted, decoded := map[string]any{"e": tc.v}, map[string]any{}
		data, err := json.Marshal(posted)
		if err = errors.Join(err, json.Unmarshal(data, &decoded)); err != nil {
			t.Fatal(err)
		}
		err = value.Arrives(posted, decoded)
		if (err != nil) != tc.lost || (tc.lost && !strings.Contains(err.Error(), "encodes as {}")) {
			t.Errorf("%s: got %v", name, err)
		}
	}
}
