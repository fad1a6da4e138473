package flow

import (
	"reflect"
	"testing"
)

func FuzzStoredBytes(f *testing.F) {
	f.Add(event{run: "run", fingerprint: []byte{1}, input: []byte("{}")}.encode())
	f.Add((&header{phase: phaseUndos, cause: causeRecord, run: "run", reason: "why", stuck: "key", outcome: []byte{0, 0}}).encode())
	f.Fuzz(func(t *testing.T, data []byte) {
		if e, err := decodeEvent(data); err == nil {
			if again, err := decodeEvent(e.encode()); err != nil || !reflect.DeepEqual(e, again) {
				t.Fatalf("%+v came back as %+v: %v", e, again, err)
			}
		}
		if h, err := decodeHeader(data); err == nil {
			if again, err := decodeHeader(h.encode()); err != nil || !reflect.DeepEqual(h, again) {
				t.Fatalf("%+v came back as %+v: %v", h, again, err)
			}
		}
	})
}
