package deferral

import (
	"bytes"
	"net/http"
	"testing"
	"time"
)

func FuzzDecode(f *testing.F) {
	sample := request{
		Call: Call{"http", "k"}, fingerprint: []byte{1}, accepted: time.UnixMilli(7), method: "POST", target: "/", host: "shop", client: "[::1]:1",
		header: http.Header{"A": {"1", "\xff"}}, body: []byte("tea"),
	}
	f.Add(sample.encode("id", nil))
	sample.deliveryID, sample.verified = "evt_1", true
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

func TestFormat2StillOpens(t *testing.T) {
	r, err := decode("id", []byte("\x02\x00\x07\x04http\x01k\x01f\x04POST\x02/o\x01h\x01c\x00\x03tea\x0ahttp://api"), nil)
	if err != nil || r.Key != "k" || string(r.body) != "tea" || r.upstream != "http://api" {
		t.Errorf("got %+v, %v", r, err)
	}
}
