package deferral

// A queued request is its format (1, 2 or 3), whether it is sealed (0 or 1), and then
// these fields. Each is a varint, or a string that starts with its length.
//
//	when it was accepted (Unix milliseconds), name, key, fingerprint,
//	method, target, host, client's address,
//	a count of headers, and for each its name, a count and its values,
//	body,
//	from format 2, which no journal has: the upstream that it was accepted for,
//	in format 3, which is a webhook's delivery: its id, and whether it was verified (0 or 1)
//
// In a journal, two of the headers can be the proxy's own: see origin.go.
//
// When sealed, the fields are encrypted together, and bound to the event's id. Only a
// journal's are: an outbox encrypts its events itself.

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"net/http"
	"net/url"
	"slices"
	"time"

	"github.com/onceward/onceward/internal/seal"
	"github.com/onceward/onceward/internal/tracing"
	"github.com/onceward/onceward/internal/wire"
)

const format, formatWithUpstream, formatOfDelivery = 1, 2, 3

// A Call identifies a request to the Guard.
type Call struct{ Name, Key string }

type request struct {
	Call
	fingerprint                  []byte
	accepted                     time.Time
	method, target, host, client string
	header                       http.Header
	body                         []byte
	upstream                     string // set by a proxy that shares its queue and was given no name

	deliveryID string // set if it is a webhook's delivery
	verified   bool   // that delivery had its sender's signature

	// These are not stored.
	received time.Time // accepted, before any renewal of its age
	attempt  int       // the number of the one under way
}

func (r *request) isDelivery() bool { return r.deliveryID != "" }

func (r *request) encode(id string, keys seal.Ring) []byte {
	b := wire.AppendInt(make([]byte, 0, 1024+len(r.body)), r.accepted.UnixMilli())
	for _, field := range []string{r.Name, r.Key, string(r.fingerprint), r.method, r.target, r.host, r.client} {
		b = wire.AppendString(b, field)
	}
	b = wire.AppendInt(b, len(r.header))
	for _, name := range slices.Sorted(maps.Keys(r.header)) {
		b = wire.AppendInt(wire.AppendString(b, name), len(r.header[name]))
		for _, value := range r.header[name] {
			b = wire.AppendString(b, value)
		}
	}
	b = wire.AppendString(b, r.body)
	version := byte(format)
	if r.upstream != "" || r.isDelivery() {
		version, b = formatWithUpstream, wire.AppendString(b, r.upstream)
	}
	if r.isDelivery() {
		verified := 0
		if r.verified {
			verified = 1
		}
		version, b = formatOfDelivery, wire.AppendInt(wire.AppendString(b, r.deliveryID), verified)
	}
	if keys == nil {
		return append([]byte{version, 0}, b...)
	}
	return append([]byte{version, 1}, keys.Seal(b, []byte(id))...)
}

func hasKnownFormat(data []byte) bool {
	return len(data) >= 2 && format <= data[0] && data[0] <= formatOfDelivery && data[1] <= 1
}

func decode(id string, data []byte, keys seal.Ring) (r *request, err error) {
	if !hasKnownFormat(data) {
		return nil, errors.New("it is not a request of this proxy, or is from a newer release")
	}
	fields := data[2:]
	if data[1] == 1 {
		if fields, err = keys.Open(fields, []byte(id)); err != nil {
			return nil, err
		}
	}
	in := wire.NewReader(fields)
	r = &request{
		accepted: time.UnixMilli(in.Int()), Call: Call{in.Text(), in.Text()}, fingerprint: []byte(in.Text()),
		method: in.Text(), target: in.Text(), host: in.Text(), client: in.Text(), header: http.Header{},
	}
	for range in.Count() {
		name := in.Text()
		for range in.Count() {
			r.header[name] = append(r.header[name], in.Text())
		}
	}
	r.body = in.Bytes()
	if data[0] >= formatWithUpstream {
		r.upstream = in.Text()
	}
	if data[0] == formatOfDelivery {
		r.deliveryID, r.verified, r.received = in.Text(), in.Int() == 1, r.accepted
	}
	return r, in.Close()
}

// path is empty if the target cannot be read.
func (r *request) path() string {
	target, err := url.ParseRequestURI(r.target)
	if err != nil {
		return ""
	}
	return target.Path
}

// revive returns the request as a server would have handed it over.
func (r *request) revive(ctx context.Context) (*http.Request, error) {
	target, err := url.ParseRequestURI(r.target)
	if err != nil {
		return nil, fmt.Errorf("its target cannot be read: %w", errors.Unwrap(err)) // the outer error quotes the query
	}
	header := r.header.Clone()
	header.Del(tracing.ParentHeader)
	header.Del(tracing.StateHeader)
	if r.isDelivery() { // the answer is only for an operator to read
		header.Del("Accept-Encoding")
	}
	// Only under a server does ReverseProxy report a response that was cut off.
	ctx = context.WithValue(ctx, http.ServerContextKey, &http.Server{})
	return (&http.Request{
		Method: r.method, URL: target, RequestURI: r.target, Host: r.host, RemoteAddr: r.client,
		Proto: "HTTP/1.1", ProtoMajor: 1, ProtoMinor: 1,
		Header: header, Body: io.NopCloser(bytes.NewReader(r.body)), ContentLength: int64(len(r.body)),
	}).WithContext(ctx), nil
}
