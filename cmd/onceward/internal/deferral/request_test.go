package deferral

import (
	"bytes"
	"net/http"
	"testing"
	"time"
)

func FuzzDecode(f *testing.F) {
	sample := request{Call{"http", "k"}, []byte{1}, time.UnixMilli(7), "POST", "/", "shop", "[::1]:1", http.Header{"A": {"1", "\xff"}}, []byte("tea")}
	f.Add(sample.encode("id", nil))
	f.Fuzz(func(t *testing.T, data []byte) {
		if r, err := decode("id", data, nil); err == nil {
			again, err := decode("id", r.encode("id", nil), nil)
			if err != nil || !bytes.Equal(again.encode("id", nil), r.encode("id", nil)) {
				t.Errorf("%+v came back as %+v, %v", r, again, err)
			}
		}
	})
}
