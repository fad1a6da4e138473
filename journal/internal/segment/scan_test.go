package segment

import (
	"bytes"
	"slices"
	"strings"
	"testing"
)

var name = Name{Number: 1, salt: 0x0123456789abcdef}

// write returns a closed file with a synced record for each body, and their offsets.
func write(kind Kind, bodies ...[]byte) (file []byte, offsets []int64) {
	add := func(kind Kind, body []byte) {
		end := int64(len(file))
		file, offsets = name.Append(file, end, end, kind, body), append(offsets, end)
	}
	add(KindHeader, Header{}.Append(nil))
	for _, body := range bodies {
		add(kind, body)
	}
	add(KindClosed, nil)
	return file, offsets
}

func scan(t *testing.T, file []byte) (offsets []int64, damage []Span) {
	t.Helper()
	sum, err := Scan(name, bytes.NewReader(file), func(r Record) error {
		offsets = append(offsets, r.Offset)
		return nil
	})
	if err != nil {
		t.Fatal(err)
	}
	return offsets, sum.Damage
}

func TestEachFlippedBitCostsItsRecordAlone(t *testing.T) {
	inner, _ := write(KindEvent, []byte("a record inside a payload"))
	file, offsets := write(KindEvent, []byte("first"), inner, nil)
	for i, start := range offsets[:len(offsets)-1] {
		for bit := start * 8; bit < offsets[i+1]*8; bit++ {
			damaged := bytes.Clone(file)
			damaged[bit/8] ^= 1 << (bit % 8)
			got, damage := scan(t, damaged)
			if !slices.Equal(got, slices.Delete(slices.Clone(offsets), i, i+1)) || !slices.Equal(damage, []Span{{start, offsets[i+1] - start}}) {
				t.Fatalf("bit %d: records at %v, and damage %v", bit, got, damage)
			}
		}
	}
}

func TestANewerFormatIsRefused(t *testing.T) {
	for _, file := range [][]byte{name.Append(nil, 0, 0, KindHeader, []byte(magic+"\x02")), name.Append(nil, 0, 0, KindClosed+1, nil)} {
		if _, err := Scan(name, bytes.NewReader(file), nil); err == nil || !strings.Contains(err.Error(), "newer") {
			t.Errorf("got %v", err)
		}
	}
}

// Whatever overwrites a part of a file, the records outside it are still read.
func FuzzScan(f *testing.F) {
	f.Add([]byte("payload"), []byte{0, 0, 0, 0}, uint16(40))
	f.Add([]byte{}, bytes.Repeat([]byte{0xff}, 99), uint16(0))
	f.Fuzz(func(t *testing.T, body, junk []byte, at uint16) {
		file, offsets := write(KindEvent, body, body, body)
		offsets = append(offsets, int64(len(file)))
		from := int64(at) % int64(len(file))
		to := from + int64(copy(file[from:], junk))
		got, _ := scan(t, append(file, junk...))
		for i, start := range offsets[:len(offsets)-1] {
			if spared := offsets[i+1] <= from || start >= to; spared && !slices.Contains(got, start) {
				t.Errorf("the record at %d is missed", start)
			}
		}
		if i := slices.IndexFunc(got, func(o int64) bool { return !slices.Contains(offsets, o) }); i >= 0 {
			t.Errorf("the record at %d is invented", got[i])
		}
	})
}

func FuzzBodies(f *testing.F) {
	f.Add(Event{Tag: 1, Posted: 2, ID: "id", Payload: []byte("payload")}.Append(nil))
	f.Add(AppendMark(nil, 1, Status{Failed, 2, 3, "why"}))
	f.Fuzz(func(t *testing.T, body []byte) {
		if e, err := DecodeEvent(body); err == nil {
			if again, err := DecodeEvent(e.Append(nil)); err != nil || again.ID != e.ID || !bytes.Equal(again.Payload, e.Payload) {
				t.Errorf("%+v came back as %+v, %v", e, again, err)
			}
		}
		_ = DecodeMarks(body, func(tag uint64, s Status) {
			err := DecodeMarks(AppendMark(nil, tag, s), func(_ uint64, again Status) {
				if again != s {
					t.Errorf("%+v came back as %+v", s, again)
				}
			})
			if err != nil {
				t.Error(err)
			}
		})
	})
}
