package onceward_test

import (
	"context"
	"errors"
	"math/big"
	"net/netip"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"
	"unicode/utf8"

	"github.com/onceward/onceward"
)

// noteOf calls a wrapped function, and returns the note that was stored.
func noteOf[In any](t *testing.T, in In, fields ...string) string {
	t.Helper()
	g := newGuard(t, newStore())
	oneKey := onceward.Hash(onceward.HashFunc(func(...any) (string, error) { return "k", nil }))
	if _, err := counted[In](t, g, oneKey, onceward.NoteFields(fields...))(in); err != nil {
		t.Fatal(err)
	}
	e, err := g.Get(t.Context(), "op", "k")
	if err != nil {
		t.Fatal(err)
	}
	return e.Note
}

type (
	redacted string
	brittle  int
	// A tally counts the calls of its String method.
	tally struct{ calls *int }
)

func (redacted) String() string { return "hidden" }
func (*brittle) String() string { panic("no") }
func (c tally) String() string  { *c.calls++; return "" }

func TestNoteShowsTheChosenFields(t *testing.T) {
	type letter struct {
		*pair
		From, Missing *account
		To            []*string
		at            time.Time
		Wait          time.Duration
		Host          netip.Addr
		Card          redacted
		Odd           brittle
		Sum           *big.Int
		Raw           []byte
		ID            [2]byte
		Urgent        bool
	}
	in := letter{
		pair: &pair{A: -1}, From: &account{Token: "Ann Lee"}, To: []*string{new("a@example.com"), nil},
		at: time.Date(2030, 1, 2, 3, 4, 5, 0, time.UTC), Wait: time.Minute, Host: netip.IPv6Loopback(), Card: "4242",
		Sum: big.NewInt(12), Raw: []byte("x\n"), ID: [2]byte{1, 255},
	}
	for fields, want := range map[string]string{
		"From.Token A":         `From.Token="Ann Lee" A=-1`,
		"n=From.ID Missing.ID": "n=0 Missing.ID=nil",
		"To at Wait Host":      "To=[a@example.com,nil] at=2030-01-02T03:04:05Z Wait=1m0s Host=::1",
		"Card Odd Urgent":      "Card=hidden Odd=(panicked) Urgent=false",
		"Sum Raw ID":           `Sum=12 Raw="x\n" ID=01ff`,
	} {
		if got := noteOf(t, in, strings.Fields(fields)...); got != want {
			t.Errorf("got %s, want %s", got, want)
		}
	}
	if got := noteOf[*letter](t, nil, "A"); got != "A=nil" {
		t.Errorf("a nil argument gave %s", got)
	}
}

func TestNoteChangesNeitherKeyNorFingerprint(t *testing.T) {
	g := newGuard(t, newStore())
	for _, note := range [][]onceward.WrapOption{{onceward.NoteFields("Token")}, nil, {onceward.NoteFields("ID")}} {
		call := counted[account](t, g, append(note, onceward.Include("ID"), onceward.CheckRest())...)
		if _, err := call(account{7, "a"}); err != nil {
			t.Fatal(err)
		}
	}
	var notes []string
	for e := range g.List(t.Context(), onceward.Query{}) {
		notes = append(notes, e.Note)
	}
	if !slices.Equal(notes, []string{"Token=a"}) {
		t.Errorf("the records have the notes %q, want only the first call's", notes)
	}
}

func TestBadNoteFieldsAreRefusedByWrap(t *testing.T) {
	type loop []loop
	type arg struct {
		ID   int
		From *account
		Tags map[string]string
		Any  any
		Loop loop
	}
	for want, fields := range map[string][]string{
		"no field is named":   nil,
		`no field "Id"`:       {"From.Id"},
		`no field ""`:         {"id="},
		`"From" is a`:         {"From"},
		`"Tags" is a`:         {"Tags"},
		`"Any" is a`:          {"Any"},
		`"Loop" is a`:         {"Loop"},
		"a label is one word": {"GET /=ID"},
		"do not fit":          slices.Repeat([]string{"ID"}, 50),
	} {
		_, err := onceward.WrapNoResult(newGuard(t, newStore()), "op", func(context.Context, arg) error { return nil }, onceward.NoteFields(fields...))
		if !errors.Is(err, onceward.ErrFilter) || !strings.Contains(err.Error(), want) {
			t.Errorf("%q gave %v, want %s", fields, err, want)
		}
	}
}

func TestHugeFieldsLeaveRoomInTheNoteAndAreNotReadWhole(t *testing.T) {
	calls := 0
	in := struct {
		Text  string
		Raw   []byte
		List  []tally
		Int   *big.Int
		Float *big.Float
		ID    int
	}{
		strings.Repeat("\x1b", 1<<20), make([]byte, 1<<20), slices.Repeat([]tally{{&calls}}, 1<<16),
		new(big.Int).Lsh(big.NewInt(1), 1<<16), new(big.Float).SetMantExp(big.NewFloat(1), -1<<16), 7,
	}
	got := noteOf(t, in, "Text", "Raw", "List", "Int", "Float", "ID")
	if len(got) > 1024 || !strings.HasSuffix(got, ",… Int=… Float=… ID=7") || calls > 256 {
		t.Errorf("after %d calls of String, got %d bytes: %s", calls, len(got), got)
	}
}

func FuzzNoteStaysText(f *testing.F) {
	for _, s := range []string{"", "a ID=8", `"`, "\x1b[2J\u009b\n", "\xff", strings.Repeat("é", 200), strings.Repeat("\x80", 300), strings.Repeat("\u202e", 80)} {
		f.Add(s)
	}
	f.Fuzz(func(t *testing.T, text string) {
		note := noteOf(t, account{7, text}, "Token", "ID")
		shown, whole := strings.CutSuffix(strings.TrimPrefix(note, "Token="), " ID=7")
		if !whole || len(shown) > 256 || !utf8.ValidString(note) || strings.ContainsFunc(note, func(r rune) bool { return !strconv.IsPrint(r) }) {
			t.Fatalf("got %q", note)
		}
		if strings.ContainsAny(shown, ` ="`) {
			var err error
			if shown, err = strconv.Unquote(shown); err != nil {
				t.Fatalf("%v in %s", err, note)
			}
		}
		if start, cut := strings.CutSuffix(shown, "…"); shown != text && (!cut || !strings.HasPrefix(text, start)) {
			t.Fatalf("%q is shown as %q", text, shown)
		}
	})
}
