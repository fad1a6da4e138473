package journal_test

import (
	"context"
	"encoding/json"
	"errors"
	"math/big"
	"net/netip"
	"strings"
	"testing"
	"time"

	"github.com/onceward/onceward/journal"
	"github.com/onceward/onceward/journal/internal/crashfs"
)

// offer posts one event, and checks that it is delivered only if it is accepted.
func offer[E any](t *testing.T, event E, opts ...journal.Option) error {
	t.Helper()
	delivered := false
	j, err := journal.Open(t.Context(), "j", func(context.Context, E) error { delivered = true; return nil }, append(opts, journal.FS(crashfs.New(1)))...)
	must(t, err)
	defer j.Close()
	if _, err = j.Post(t.Context(), event); delivered != (err == nil) {
		t.Errorf("delivered is %v, and the error %v", delivered, err)
	}
	return err
}

type (
	object = map[string]any
	order  struct {
		ID    int64
		Note  string `json:",omitempty"`
		Cache string `json:"-"`
		At    time.Time
		Sum   json.Number
		Extra any
		state int
	}
	stamped struct {
		time.Time // its JSON stands for the whole struct
		Amount    int
	}
)

func (o order) Equal(other order) bool { return o.state == other.state }

func TestAnEventThatWouldArriveChangedIsRefused(t *testing.T) {
	const odd = 1<<53 + 1
	for name, err := range map[string]error{
		"a large integer":           offer(t, object{"n": odd}),
		"one that prints unchanged": offer(t, object{"n": 1700000000123000000}),
		"in a list":                 offer(t, object{"n": []uint64{1, odd}}),
		"in a typed map":            offer(t, object{"n": map[int]int{1: odd}}),
		"in a struct in an any":     offer[any](t, &order{ID: 1700000000123000000}),
		"in a field":                offer(t, order{Extra: odd}),
		"in raw JSON":               offer(t, object{"n": json.RawMessage(`[9007199254740993]`)}),
		"a long decimal":            offer(t, object{"n": json.Number("0.12345678901234567890123")}),
		"a big.Int":                 offer(t, object{"n": big.NewInt(odd)}),
		"broken text":               offer(t, "caf\xe9"),
		"a broken key":              offer(t, object{"caf\xe9": 1}),
		"broken text in an any":     offer[any](t, order{Note: "caf\xe9"}),
		"a dropped field":           offer(t, stamped{time.Now(), 5}),
	} {
		if !errors.Is(err, journal.ErrLossy) || strings.Contains(err.Error(), "caf") {
			t.Errorf("%s: got %v", name, err)
		}
	}
	must(t, offer(t, object{"n": odd}, journal.AllowLossy()))
}

type exactJSON struct{}

func (exactJSON) Marshal(v any) ([]byte, error) { return json.Marshal(v) }

func (exactJSON) Unmarshal(data []byte, v any) error {
	d := json.NewDecoder(strings.NewReader(string(data)))
	d.UseNumber()
	return d.Decode(v)
}

func TestAnEventThatKeepsItsMeaningIsAccepted(t *testing.T) {
	full := order{ID: 1<<53 + 1, Cache: "x", At: time.Now(), Extra: 7, state: 1}
	for name, err := range map[string]error{
		"hidden fields":   offer(t, full),
		"a pointer":       offer(t, &full),
		"small numbers":   offer(t, object{"i": 1 << 53, "u": uint8(3), "f": float32(0.1), "d": time.Second, "n": json.Number("1.50")}),
		"large floats":    offer(t, object{"f": 1.2345678e18, "l": []float64{1.2345678e18}, "m": map[string]float64{"a": 1.2345678e18}}),
		"JSON's forms":    offer(t, object{"t": time.Now(), "b": []byte("hi"), "o": order{ID: 1, Note: `\ufffd` + "\ufffd"}, "l": []string{"a"}}),
		"nothing":         offer(t, object{"nil": nil, "p": (*order)(nil), "l": []int(nil), "m": object(nil)}),
		"text as keys":    offer(t, map[time.Time]netip.Addr{time.Now(): netip.IPv6Loopback()}),
		"a careful codec": offer(t, object{"n": 1<<53 + 1}, journal.Encoding(exactJSON{})),
	} {
		if err != nil {
			t.Errorf("%s: %v", name, err)
		}
	}
}
