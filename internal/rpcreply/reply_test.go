package rpcreply

import (
	"reflect"
	"testing"
)

var whole = Reply{
	Method:  "/shop.v1.Orders/Create",
	Status:  Status{Code: NotFound, Text: "no thé", Details: []Message{{"google.rpc.ErrorInfo", []byte{10, 1, 'x'}}}},
	Body:    Message{"shop.v1.Order", []byte{8, 1}},
	Header:  Metadata{"b": {"1", ""}, "a-bin": {"\x00\xff"}},
	Trailer: Metadata{"cost": {"3"}},
}

func TestAReplyComesBackWhole(t *testing.T) {
	got, err := Decode(whole.Encode())
	if err != nil || !reflect.DeepEqual(*got, whole) {
		t.Errorf("got %+v, %v", got, err)
	}
}

func TestOtherResultsAreRefused(t *testing.T) {
	newer := whole.Encode()
	newer[len(magic)]++
	for _, data := range [][]byte{nil, []byte(magic), []byte(`{"id":1}`), {1, 200, 1, 0, 0, 0}, newer, whole.Encode()[:40]} {
		if got, err := Decode(data); err == nil {
			t.Errorf("%q reads as %+v", data, got)
		}
	}
}

func FuzzDecode(f *testing.F) {
	f.Add(whole.Encode())
	f.Add((&Reply{Omitted: Redacted}).Encode())
	f.Fuzz(func(t *testing.T, data []byte) {
		first, err := Decode(data)
		if err != nil {
			return
		}
		if again, err := Decode(first.Encode()); err != nil || !reflect.DeepEqual(first, again) {
			t.Errorf("%+v came back as %+v, %v", first, again, err)
		}
	})
}
