package onceward_test

import (
	"crypto/sha256"
	"database/sql"
	"encoding/base64"
	"errors"
	"fmt"
	"math"
	"math/big"
	"math/rand/v2"
	"net"
	"net/netip"
	"net/url"
	"reflect"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/onceward/onceward"
)

func tryKey[T any](t *testing.T, arg T, opts ...onceward.WrapOption) (string, error) {
	t.Helper()
	keyOf, err := onceward.KeyFunc[T](newGuard(t, newStore()), "op", opts...)
	if err != nil {
		t.Fatal(err)
	}
	return keyOf(arg)
}

func keyOf[T any](t *testing.T, arg T, opts ...onceward.WrapOption) string {
	t.Helper()
	key, err := tryKey(t, arg, opts...)
	if err != nil {
		t.Fatal(err)
	}
	return key
}

// Stored keys depend on these forms. They are written out from the format's
// description, and never change.
func TestGoldenKeys(t *testing.T) {
	digest := func(s string) string { sum := sha256.Sum256([]byte(s)); return string(sum[:]) }
	toString := onceward.Hash(onceward.ToString)
	for form, key := range map[string]string{
		"z":                                   keyOf(t, struct{}{}),
		"t":                                   keyOf(t, true),
		"-\xac\x02":                           keyOf(t, -300),
		"f\x3f\xf8\x00\x00\x00\x00\x00\x00":   keyOf(t, float32(1.5)),
		"czf\x3f\xf0\x00\x00\x00\x00\x00\x00": keyOf(t, 1i),
		"ps\x02hi":                            keyOf(t, new("hi")),
		"b\x01x":                              keyOf(t, []byte("x")),
		"l\x02z+\x01":                         keyOf(t, []uint{0, 1}),
		"m" + digest("s\x01azs\x01b+\x02"):    keyOf(t, map[string]int{"b": 2, "a": 0}),
		"r\x01B+\x02\x00":                     keyOf(t, pair{0, 2}),
		"r\x01A+\x01\x00":                     keyOf(t, pair{1, 2}, onceward.Include("A")),
		"i\x0dtime.Duration+\x05":             keyOf[any](t, time.Duration(5)),
		"i\x06[]boolz":                        keyOf[any](t, []bool(nil)),
		"k\x017":                              keyOf(t, customer{7, 1}),
		"k\x01a":                              keyOf(t, email{"A"}, toString),
		"k\x0460.5":                           keyOf(t, time.Unix(60, 5)),
		"pk\x02ff":                            keyOf(t, big.NewInt(255)),
		"pk\x031/2":                           keyOf(t, big.NewRat(2, 4)),
		"pk\x070x.cp+1":                       keyOf(t, big.NewFloat(1.5)),
		"k\x0b10.0.0.1 80":                    keyOf(t, netip.MustParseAddrPort("10.0.0.1:80")),
	} {
		want := base64.RawURLEncoding.EncodeToString([]byte(digest("\x02op" + form)))
		want = strings.ReplaceAll(want, "-", ".")
		if key != want {
			t.Errorf("the key of %q is %s, want %s", form, key, want)
		}
	}
}

func TestEqualValuesShareAKeyAndOthersDoNot(t *testing.T) {
	type date time.Time
	type hidden struct{ n int }
	type other struct{ n int }
	now, link := time.Now(), func(s string) *url.URL { u, _ := url.Parse(s); return u }
	groups := [][]any{
		{now, now.Round(0).In(time.FixedZone("", 3600))},
		{now.Add(1)},
		{date(now), date(now.UTC())},
		{big.NewInt(0), new(big.Int).Sub(big.NewInt(5), big.NewInt(5))},
		{big.NewInt(-1)},
		{net.IP{10, 0, 0, 1}, net.ParseIP("10.0.0.1")},
		{netip.MustParseAddr("fe80::1%a"), netip.MustParseAddr("fe80::1%a")},
		{netip.MustParseAddr("fe80::1%b")},
		{link("http://u:p@h/a"), link("http://u:p@h/a")},
		{link("http://u:q@h/a")},
		{regexp.MustCompile("a+"), regexp.MustCompile("a+")},
		{sql.NullString{Valid: true}},
		{regexp.MustCompilePOSIX("a+")},
		{time.FixedZone("", 3600), time.FixedZone("", 3600)},
		{time.FixedZone("", -3600)},
		{struct{ A int }{}},
		{struct{ B int }{}},
		{new(big.Float), new(big.Float).Neg(new(big.Float))},
		{sql.NullString{}},
		{0.0, math.Copysign(0, -1)},
		{math.NaN(), -math.NaN()},
		{[2]string{"ab", "c"}},
		{[2]string{"a", "bc"}},
		{hidden{1}},
		{hidden{2}},
		{other{1}},
		{new(1), new(1)},
		{new(0)},
		{(*int)(nil)},
		{nil},
		{0},
		{int64(0)},
		{[]int{}},
		{[]int(nil)},
		{[]int{0}},
		{map[string]int{"a": 0}},
		{map[string]int{}},
	}
	seen := map[string]any{}
	for _, group := range groups {
		key := keyOf(t, group[0])
		if earlier, ok := seen[key]; ok {
			t.Errorf("%#v and %#v share a key", earlier, group[0])
		}
		seen[key] = group[0]
		if last := group[len(group)-1]; keyOf(t, last) != key {
			t.Errorf("%#v and %#v have two keys", group[0], last)
		}
	}
}

func TestKeySurvivesChangesToTheType(t *testing.T) {
	type grown struct {
		When time.Time
		B    int64
		Who  customer
		A    int32
		Tags []string
		ID   [16]byte
		Next *grown
	}
	if keyOf(t, pair{1, 2}) != keyOf(t, grown{A: 1, B: 2}) {
		t.Error("zero fields, field order or integer widths changed the key")
	}
}

func TestValuesWithNoKeyGiveAnError(t *testing.T) {
	ring, loop, nest := &tree{}, []any{nil}, map[int]any{}
	ring.Left, ring.Right, loop[0], nest[0] = ring, ring, loop, nest
	shared := any(strings.Repeat("x", 1<<20))
	for range 64 {
		shared = []any{shared, shared}
	}
	for name, arg := range map[string]any{
		"pointer cycle": ring, "slice cycle": loop, "map cycle": nest, "2^64 paths": shared,
		"endless": make([]struct{}, math.MaxInt), "func": func() {}, "channel": make(chan int),
	} {
		if _, err := tryKey(t, arg); !errors.Is(err, onceward.ErrInvalidKey) {
			t.Errorf("%s: %v", name, err)
		}
	}
}

type tree struct {
	Left, Right *tree
	text, Text  string
	List        []any
	Map         map[string]any
	Pair        [2]int8
}

// randomValue draws from few values, so that near misses are common. order
// shuffles how maps are filled, and nothing else.
func randomValue(r, order *rand.Rand, depth int) any {
	text := func() string { return []string{"", "a", "z", "\x00", "s\x01a", "aa"}[r.IntN(6)] }
	if depth == 0 {
		return []any{nil, 0, 1, -1, uint(1), 1.0, true, text(), []byte(text())}[r.IntN(9)]
	}
	n := &tree{}
	for range r.IntN(3) {
		switch r.IntN(7) {
		case 0:
			n.Left, _ = randomValue(r, order, depth-1).(*tree)
		case 1:
			n.Right, _ = randomValue(r, order, depth-1).(*tree)
		case 2:
			n.text, n.Text = text(), text()
		case 3:
			n.List = append(n.List, randomValue(r, order, r.IntN(depth)))
		case 4:
			n.List = []any{}
		case 5:
			n.Pair[r.IntN(2)]--
		case 6:
			items := []any{randomValue(r, order, 0), randomValue(r, order, depth-1)}[:r.IntN(3)]
			n.Map = map[string]any{}
			for _, i := range order.Perm(len(items)) {
				n.Map[fmt.Sprint(i)] = items[i]
			}
		}
	}
	return n
}

func TestKeysAreEqualExactlyWhenValuesAre(t *testing.T) {
	keyOf, err := onceward.KeyFunc[any](newGuard(t, newStore()), "op")
	if err != nil {
		t.Fatal(err)
	}
	byKey, order := map[string]any{}, rand.New(rand.NewPCG(0, 0))
	for seed := range uint64(20_000) {
		value, twin := randomValue(rand.New(rand.NewPCG(seed, 1)), order, 3), randomValue(rand.New(rand.NewPCG(seed, 1)), order, 3)
		key, err := keyOf(value)
		if again, _ := keyOf(twin); err != nil || again != key {
			t.Fatalf("seed %d: equal values have two keys (%v)", seed, err)
		}
		if earlier, ok := byKey[key]; ok && !reflect.DeepEqual(earlier, value) {
			t.Fatalf("seed %d: %#v and %#v share a key", seed, earlier, value)
		}
		byKey[key] = value
	}
	if len(byKey) < 2000 {
		t.Errorf("only %d different values were tried", len(byKey))
	}
}
