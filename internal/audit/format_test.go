package audit

import (
	"bytes"
	"slices"
	"strings"
	"testing"
	"time"
	"unicode/utf8"

	"github.com/onceward/onceward/internal/seal"
)

func sample() Entry {
	at := time.Unix(1_700_000_000, 5).UTC()
	return Entry{
		ID: newID(at), Time: at, Actor: "ann", Via: API, Address: "192.0.2.1", Reason: "why", Action: Resolve,
		Subject: Subject{KindKey, "http", "k\xff", "caller", "/orders", "step"},
		Verdict: Happened, Status: 201, ByHand: true, Outcome: Changed, Error: "moved on",
	}
}

func ring(tb testing.TB) seal.Ring {
	keys, err := seal.NewRing([][]byte{bytes.Repeat([]byte{1}, seal.KeySize)})
	if err != nil {
		tb.Fatal(err)
	}
	return keys
}

func TestAnEntryReadsBackWholeOrNotAtAll(t *testing.T) {
	for _, keys := range []seal.Ring{nil, ring(t)} {
		e := sample()
		data := e.encode(keys)
		if got := decodeEntry(e.ID, data, keys); got != e {
			t.Errorf("got %+v, want %+v", got, e)
		}
		for n := range data {
			if got := decodeEntry(e.ID, data[:n], keys); got.Unreadable == "" || got.Outcome != Unknown || !got.Time.Equal(e.Time) {
				t.Errorf("its first %d bytes read as %+v", n, got)
			}
		}
		data[0]++
		if got := decodeEntry(e.ID, data, keys); !strings.Contains(got.Unreadable, "format 2") {
			t.Errorf("a newer format reads as %+v", got)
		}
	}
}

func TestAnEncryptedEntryCannotBeMoved(t *testing.T) {
	e := sample()
	if got := decodeEntry(newID(e.Time), e.encode(ring(t)), ring(t)); got.Unreadable == "" {
		t.Errorf("under another id it reads as %+v", got)
	}
}

func TestLongTextIsCutBetweenCharacters(t *testing.T) {
	e := sample()
	e.Reason = strings.Repeat("€", maxText)
	if got := decodeEntry(e.ID, e.encode(nil), nil).Reason; len(got) != maxText-1 || !utf8.ValidString(got) {
		t.Errorf("got %d bytes: %q", len(got), got)
	}
}

func FuzzDecode(f *testing.F) {
	e, keys := sample(), ring(f)
	f.Add(e.ID, e.encode(nil))
	f.Add(e.ID, e.encode(keys))
	f.Add(position{"page", e.ID}.cursor(), encodeIDs([]string{e.ID, e.ID}))
	f.Add("", plain([]byte{1}))
	f.Fuzz(func(t *testing.T, text string, data []byte) {
		if got := decodeEntry(text, data, keys); got.Unreadable == "" && len(data) <= maxText {
			if again := decodeEntry(text, got.encode(keys), keys); again != got {
				t.Errorf("%+v reads back as %+v", got, again)
			}
		}
		if ids, err := decodeIDs(data); err == nil {
			if again, _ := decodeIDs(encodeIDs(ids)); len(ids) > MaxHistory || !slices.Equal(again, ids) {
				t.Errorf("%q reads back as %q", ids, again)
			}
		}
		if d, _ := decodeRetention(Record{Version: 1, Data: data}); d < 0 {
			t.Errorf("the retention is %v", d)
		}
		if at, err := parseCursor(text); err == nil {
			if again, _ := parseCursor(at.cursor()); again != at {
				t.Errorf("%q reads back as %q", at, again)
			}
		}
	})
}
