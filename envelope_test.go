package onceward

import (
	"encoding/binary"
	"hash/crc32"
	"reflect"
	"testing"
)

func FuzzEnvelope(f *testing.F) {
	for k := kindRunning; k <= kindReleased; k++ {
		e := envelope{kind: k, note: "n", reason: "r", result: []byte("1"), failure: &PermanentError{roots: []uint64{1}}}
		data := e.encode()
		f.Add(data[:len(data)-crc32.Size])
	}
	f.Fuzz(func(t *testing.T, body []byte) {
		first, err := decodeEnvelope(binary.LittleEndian.AppendUint32(body, crc32.Checksum(body, castagnoli)))
		if err != nil {
			return
		}
		if again, err := decodeEnvelope(first.encode()); err != nil || !reflect.DeepEqual(first, again) {
			t.Errorf("%+v came back as %+v, %v", first, again, err)
		}
	})
}
