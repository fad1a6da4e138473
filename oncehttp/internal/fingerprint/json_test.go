package fingerprint

import (
	"encoding/json"
	"fmt"
	"maps"
	"math/rand/v2"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"testing"
	"unicode"
	"unicode/utf16"
)

var jsonClasses = [][]string{
	{`{"a":1,"b":2}`, " {\r\n\t\"b\" : 2, \"\\u0061\":1 } "},
	{`"é/😀\n"`, `"\u00E9\/\ud83d\ude00\u000a"`},
	{`"\ufffd"`, "\"\ufffd\""},
	{`[{"a":1},{"a":1}]`, `[{"a":1}, {"a":1}]`},
	{`{"a":2,"b":1}`}, {`{"A":1,"b":2}`}, {`{"a":{"b":2}}`}, {`{"a":{},"b":2}`}, {`"e\u0301/😀\n"`},
	{`9007199254740992`}, {`9007199254740993`}, {`1`}, {`1.0`}, {`1e0`}, {`"1"`}, {`0`}, {`-0`},
	{`[1,2]`}, {`[2,1]`}, {`[12]`}, {`[[1],2]`}, {`[[1,2]]`}, {`["a","b"]`}, {`["a\"b"]`}, {`["ab"]`},
	{`[]`}, {`{}`}, {`""`}, {`null`}, {`"null"`}, {`true`}, {`false`}, {``}, {"\"a\xff"}, {`"a"`},
}

func TestJSONCountsByMeaning(t *testing.T) {
	checkClasses(t, jsonClasses, func(body string) [32]byte { return of(jsonType, body) })
}

func TestDoubtfulJSONCountsByBytes(t *testing.T) {
	nested := func(depth int) string { return strings.Repeat("[", depth) + strings.Repeat("]", depth) }
	wide := func(members int) string {
		b := []byte(`{"0":0`)
		for i := 1; i < members; i++ {
			b = fmt.Appendf(b, `,"%d":0`, i)
		}
		return string(b) + "}"
	}
	byMeaning := func(body string) bool { return of(jsonType, body) == of(jsonType, body+" ") }
	for _, body := range []string{
		`{"a":1,"a":2}`, `{"a":1,"\u0061":1}`, `{"a":1,"B":2,"A":3}`, `[{"k":1,"\u212a":2}]`, `{"é":1,"É":2}`,
		`"\ud800"`, `"\udc00\ud800"`, `"\ud800\u0041"`, `"\ud800\n"`, "\"\xff\"", "\"\n\"", "\ufeff1",
		`[1,]`, `[,1]`, `[1 2]`, `{"a":1,}`, `{"a" 1}`, `{a:1}`, `1 2`, `01`, `1.`, `1e`, `-`, `+1`, `nul`,
		`"\x"`, `"\u12"`, `"\u12g4"`, `"a`, `[`, "1\x00", nested(maxDepth + 1), wide(maxMembers + 1),
	} {
		if byMeaning(body) {
			t.Errorf("%.40q counts by meaning", body)
		}
	}
	if !byMeaning(nested(maxDepth)) || !byMeaning(wide(maxMembers)) {
		t.Error("a body at a limit counts by bytes")
	}
}

func TestEveryCaseOfALetterFoldsAlike(t *testing.T) {
	for r := range rune(0x20000) {
		if other := unicode.SimpleFold(r); other != r {
			a, b := appendFolded(nil, []byte(string(r))), appendFolded(nil, []byte(string(other)))
			if string(a) != string(b) {
				t.Errorf("%U folds to %q, and %U to %q", r, a, other, b)
			}
		}
	}
}

func TestRespelledJSONMatchesAndChangedJSONDoesNot(t *testing.T) {
	rng := rand.New(rand.NewPCG(1, 2))
	for range 1000 {
		v := randomValue(rng, 4)
		text := spell(rng, v)
		sum := of(jsonType, text)
		if again := spell(rng, v); of(jsonType, again) != sum {
			t.Fatalf("%s is not taken for %s", again, text)
		}
		changed := []byte(text)
		changed[rng.IntN(len(changed))] ^= 1 << rng.IntN(7)
		checkSameJSON(t, text, string(changed))
	}
}

func FuzzJSON(f *testing.F) {
	for _, class := range jsonClasses {
		f.Add(class[0], class[len(class)-1])
	}
	f.Fuzz(func(t *testing.T, a, b string) {
		checkSameJSON(t, a, b)
		if _, ok := new(jsonReader).appendCanonical(nil, []byte(a)); !ok {
			return
		}
		v, valid := decode(a)
		if !valid {
			t.Fatalf("%q is invalid, and was accepted", a)
		}
		if again := spell(rand.New(rand.NewPCG(1, 2)), v); of(jsonType, again) != of(jsonType, a) {
			t.Fatalf("%q is not taken for %q", again, a)
		}
	})
}

// checkSameJSON checks that encoding/json agrees, if a is taken for b.
func checkSameJSON(t *testing.T, a, b string) {
	t.Helper()
	if a == b || of(jsonType, a) != of(jsonType, b) {
		return
	}
	va, validA := decode(a)
	vb, validB := decode(b)
	if !validA || !validB || !reflect.DeepEqual(va, vb) {
		t.Fatalf("%q is taken for %q", a, b)
	}
}

func decode(text string) (v any, valid bool) {
	d := json.NewDecoder(strings.NewReader(text))
	d.UseNumber()
	err := d.Decode(&v)
	return v, err == nil && json.Valid([]byte(text))
}

func randomValue(rng *rand.Rand, depth int) any {
	words := []string{"", "a", "é", "😀", "\"\\\n", "\x00", strings.Repeat("long", 10)}
	switch n := rng.IntN(5); {
	case depth == 0 || n == 0:
		return []any{nil, true, false, json.Number(strconv.Itoa(rng.Int())), json.Number("-1.5e+3"), words[rng.IntN(len(words))]}[rng.IntN(6)]
	case n == 1:
		list := make([]any, rng.IntN(4))
		for i := range list {
			list[i] = randomValue(rng, depth-1)
		}
		return list
	default:
		object := map[string]any{}
		for _, i := range rng.Perm(len(words))[:rng.IntN(4)] {
			object[words[i]] = randomValue(rng, depth-1)
		}
		return object
	}
}

// spell writes v as JSON, with random spacing, member order and escapes.
func spell(rng *rand.Rand, v any) string {
	space := []string{"", "", " ", "\r\n\t"}[rng.IntN(4)]
	var items []string
	switch v := v.(type) {
	case nil:
		return space + "null"
	case string:
		for _, r := range v {
			if r >= ' ' && r != '"' && r != '\\' && rng.IntN(4) > 0 {
				items = append(items, string(r))
				continue
			}
			for _, unit := range utf16.AppendRune(nil, r) {
				items = append(items, fmt.Sprintf(`\u%04x`, unit))
			}
		}
		return `"` + strings.Join(items, "") + `"` + space
	case []any:
		for _, item := range v {
			items = append(items, spell(rng, item))
		}
		return "[" + space + strings.Join(items, ","+space) + "]"
	case map[string]any:
		for _, name := range slices.Sorted(maps.Keys(v)) {
			items = append(items, spell(rng, name)+":"+spell(rng, v[name]))
		}
		rng.Shuffle(len(items), reflect.Swapper(items))
		return "{" + strings.Join(items, space+",") + space + "}"
	default:
		return fmt.Sprint(v) + space
	}
}
