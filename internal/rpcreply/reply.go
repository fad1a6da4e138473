// Package rpcreply is the stored form of an RPC's reply. It needs no protobuf
// library, so that the operator's tools can show and write one.
package rpcreply

// A stored reply, format 1. Numbers are unsigned varints, and a string is its
// length and then its bytes.
//
//	┌───────┬────────┬────────┬─────────┬────────┬────────┬─────────┬────────┬─────────────────────┐
//	│ "rpc" │ format │ method │ omitted │ status │ header │ trailer │ type   │ message             │
//	│       │ 1 byte │ string │ number  │        │ fields │ fields  │ string │ the remaining bytes │
//	└───────┴────────┴────────┴─────────┴────────┴────────┴─────────┴────────┴─────────────────────┘
//
//	status: the code, the text, a count, then for each detail: its type, its bytes
//	fields: a count, then for each, in order of name: the name, a count, the values

import (
	"bytes"
	"errors"
	"maps"
	"math"
	"slices"
	"strings"

	"github.com/onceward/onceward/internal/wire"
)

const (
	magic  = "rpc"
	format = 1
)

// A Reply is what a retry of a finished call gets.
type Reply struct {
	// Method is the full name, such as "/shop.v1.Orders/Create".
	Method string
	// Omitted says why only the method and the status's code were kept.
	Omitted Omission
	Status  Status
	// Body is the reply, if the code is OK. With no Type, it is read as the method's own.
	Body            Message
	Header, Trailer Metadata
}

// An Omission is a reason why a reply cannot be replayed.
type Omission int

// The zero Omission is for a reply that is whole.
const (
	TooLarge Omission = iota + 1
	Redacted
	Unencodable
)

// A Message is a protobuf message in its wire form.
type Message struct {
	// Type is its full name, such as "google.rpc.ErrorInfo".
	Type  string
	Value []byte
}

// Metadata has names in lower case. The values of a name that ends in -bin are
// raw bytes, and not base64.
type Metadata map[string][]string

// Encode returns the stored form.
func (r *Reply) Encode() []byte {
	b := append(make([]byte, 0, 256+len(r.Body.Value)), magic...)
	b = wire.AppendString(append(b, format), r.Method)
	b = wire.AppendInt(b, r.Omitted)
	b = wire.AppendString(wire.AppendInt(b, int64(r.Status.Code)), r.Status.Text)
	b = wire.AppendInt(b, len(r.Status.Details))
	for _, detail := range r.Status.Details {
		b = wire.AppendString(wire.AppendString(b, detail.Type), detail.Value)
	}
	b = appendMetadata(appendMetadata(b, r.Header), r.Trailer)
	return append(wire.AppendString(b, r.Body.Type), r.Body.Value...)
}

func appendMetadata(b []byte, md Metadata) []byte {
	b = wire.AppendInt(b, len(md))
	for _, name := range slices.Sorted(maps.Keys(md)) {
		b = wire.AppendInt(wire.AppendString(b, name), len(md[name]))
		for _, value := range md[name] {
			b = wire.AppendString(b, value)
		}
	}
	return b
}

// Is reports whether a result is a stored reply, of any format.
func Is(result []byte) bool { return bytes.HasPrefix(result, []byte(magic)) }

// Decode reads what Encode wrote. The reply shares its bytes with data.
func Decode(data []byte) (*Reply, error) {
	if !Is(data) || len(data) == len(magic) || data[len(magic)] != format {
		return nil, errors.New("the result is not a stored RPC reply, or has a newer format")
	}
	in := wire.NewReader(data[len(magic)+1:])
	r := &Reply{Method: in.Text()}
	omitted, code := in.Int(), in.Int()
	r.Status.Text = in.Text()
	for n := in.Count(); n > 0 && in.Len() > 0; n-- {
		r.Status.Details = append(r.Status.Details, Message{in.Text(), in.Bytes()})
	}
	r.Header, r.Trailer = readMetadata(in), readMetadata(in)
	r.Body = Message{in.Text(), in.Rest()}
	if in.Close() != nil || omitted > int64(Unencodable) || code > math.MaxUint32 {
		return nil, errors.New("the stored RPC reply is malformed")
	}
	r.Omitted, r.Status.Code = Omission(omitted), Code(code)
	return r, nil
}

func readMetadata(in *wire.Reader) Metadata {
	md := Metadata{}
	for range in.Count() {
		name := in.Text()
		for range in.Count() {
			md[name] = append(md[name], in.Text())
		}
	}
	return md
}

const notePrefix = "RPC "

// Note returns the note of a call's record, which a key in doubt has too.
func Note(method string) string { return notePrefix + method }

// MethodOf returns the method in a record's note, if the record is an RPC's.
func MethodOf(note string) (method string, ok bool) {
	method, ok = strings.CutPrefix(note, notePrefix)
	return method, ok && strings.HasPrefix(method, "/")
}
