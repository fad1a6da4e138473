package onceproto_test

import (
	"strings"
	"testing"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/wrapperspb"

	"github.com/onceward/onceward/onceproto"
)

var codec onceproto.Codec

// Stores hold these bytes, so they must never change.
func TestTheStoredBytes(t *testing.T) {
	for stored, m := range map[string]*wrapperspb.StringValue{
		"":               nil,
		"\x01":           {},
		"\x01\x0a\x02ok": wrapperspb.String("ok"),
	} {
		data, err := codec.Marshal(m)
		if err != nil || string(data) != stored {
			t.Errorf("{%v} is stored as %q, %v; want %q", m, data, err, stored)
		}
		var got *wrapperspb.StringValue
		err = codec.Unmarshal([]byte(stored), &got)
		if err != nil || !codec.Equal(m, got) || (got == nil) != (m == nil) {
			t.Errorf("%q is read as {%v}, %v; want {%v}", stored, got, err, m)
		}
	}
}

func TestErrorsNameTheirCause(t *testing.T) {
	var m *wrapperspb.StringValue
	_, notMessage := codec.Marshal("text")
	for want, err := range map[string]error{
		"string is not a protobuf message":  notMessage,
		"points to nothing":                 codec.Unmarshal([]byte{1}, nil),
		"not a pointer to a generated":      codec.Unmarshal([]byte{1}, new(proto.Message)),
		"another codec":                     codec.Unmarshal([]byte(`{"value":"ok"}`), &m),
		"is not a *wrapperspb.StringValue:": codec.Unmarshal([]byte("\x01\x0a\x05ok"), &m),
	} {
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v; want %q", err, want)
		}
	}
	if m != nil {
		t.Errorf("a failure left {%v} behind", m)
	}
}
