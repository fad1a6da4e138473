package outbox

import (
	"bytes"
	"testing"

	"github.com/onceward/onceward/internal/tracing"
)

func FuzzUnpack(f *testing.F) {
	var s storage
	traced := s.pack("data", "id", []byte("event"), tracing.Origin{Parent: "00-ab-cd-01", State: "a=b"})
	for n := range len(traced) + 1 {
		f.Add(traced[:n])
	}
	f.Add([]byte{dataFormat, flagEncrypted | flagTraced, 0, 0})
	f.Fuzz(func(t *testing.T, stored []byte) {
		plain, origin, err := s.unpack("data", "id", stored)
		if bytes.HasPrefix(traced, stored) && (err == nil) != (len(stored) >= len(traced)-len("event")) {
			t.Fatalf("the first %d bytes gave %q and %v", len(stored), plain, err)
		}
		if err != nil || origin.Parent == "" {
			return
		}
		again, same, err := s.unpack("data", "id", s.pack("data", "id", plain, origin))
		if err != nil || !bytes.Equal(again, plain) || same != origin {
			t.Errorf("%q from %v came back as %q from %v: %v", plain, origin, again, same, err)
		}
	})
}
