package oncehttp

// A stored response, format 1. Numbers are unsigned varints, and a string is its
// length and then its bytes.
//
//	┌────────┬────────┬─────────┬────────┬─────────┬─────────────────────┐
//	│ format │ status │ dropped │ header │ trailer │ body                │
//	│ 1 byte │ number │ number  │ fields │ fields  │ the remaining bytes │
//	└────────┴────────┴─────────┴────────┴─────────┴─────────────────────┘
//
//	dropped: 0, or 1 if only the status was kept, or 2 if the rest was redacted
//	fields: a count, then for each: name, added (0 or 1), a count, the values

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strings"

	"github.com/onceward/onceward"
	"github.com/onceward/onceward/internal/caller"
	"github.com/onceward/onceward/internal/inside"
	"github.com/onceward/onceward/internal/wire"
	"github.com/onceward/onceward/oncehttp/internal/spool"
)

const responseFormat = 1

// droppedByRedaction reads as any other dropped response to a release that knows no redaction.
const droppedByRedaction = 2

func init() {
	inside.RedactedResponse = func(status int) []byte {
		b, _ := (&response{status: status, dropped: true, redacted: true}).encode() // only a spool can fail
		return b
	}
}

type response struct {
	status          int
	dropped         bool // the response was over the limit, and only its status is kept
	redacted        bool // it is dropped since an operator erased it
	replayed        bool // not stored
	header, trailer []field
	body            []byte
	spooled         *spool.Spool // the body, in place of the above, if not nil
}

func (r *response) encode() ([]byte, error) {
	var room [512]byte // for most headers, so that the result is allocated once, at its size
	b := append(room[:0], responseFormat)
	b = wire.AppendInt(b, r.status)
	if r.redacted {
		b = append(b, droppedByRedaction)
	} else {
		b = appendFlag(b, r.dropped)
	}
	b = appendFields(b, r.header)
	b = appendFields(b, r.trailer)
	if r.spooled != nil {
		return r.spooled.After(b)
	}
	return slices.Concat(b, r.body), nil
}

func (r *response) bodyReader() io.Reader {
	if r.spooled != nil {
		return r.spooled.Reader()
	}
	return bytes.NewReader(r.body)
}

func appendFlag(b []byte, flag bool) []byte {
	if flag {
		return append(b, 1)
	}
	return append(b, 0)
}

func appendFields(b []byte, fields []field) []byte {
	b = wire.AppendInt(b, len(fields))
	for _, f := range fields {
		b = wire.AppendString(b, f.name)
		b = appendFlag(b, f.added)
		b = wire.AppendInt(b, len(f.values))
		for _, value := range f.values {
			b = wire.AppendString(b, value)
		}
	}
	return b
}

func decodeResponse(data []byte) (response, error) {
	if len(data) == 0 || data[0] != responseFormat {
		return response{}, errors.New("oncehttp: the result is not a stored response, or has a newer format")
	}
	in := wire.NewReader(data[1:])
	status, dropped := int(in.Int()), in.Int()
	r := response{
		status:   status,
		dropped:  dropped != 0,
		redacted: dropped == droppedByRedaction,
		header:   readFields(in),
		trailer:  readFields(in),
		body:     in.Rest(),
	}
	if in.Close() != nil || r.status < 200 || r.status > 999 {
		return response{}, errors.New("oncehttp: the stored response is malformed")
	}
	return r, nil
}

func readFields(in *wire.Reader) []field {
	fields := make([]field, in.Count())
	for i := range fields {
		fields[i] = field{name: in.Text(), added: in.Int() != 0, values: make([]string, in.Count())}
		for j := range fields[i].values {
			fields[i].values[j] = in.Text()
		}
	}
	return fields
}

// Happened is the verdict that a request in doubt took effect, with the response
// that its retries get. It is for [onceward.Guard.Resolve] and for reconcile
// functions.
func Happened(status int, header http.Header, body []byte) (onceward.Verdict, error) {
	switch {
	case status < 200 || status > 599:
		return onceward.Verdict{}, fmt.Errorf("oncehttp: the status is %d, and must be 200 to 599", status)
	case len(body) > 0 && !bodyAllowed(status):
		return onceward.Verdict{}, fmt.Errorf("oncehttp: a response with status %d cannot have a body", status)
	}
	canonical := http.Header{}
	for name, values := range header {
		for _, value := range values {
			if !caller.IsToken(name) || strings.ContainsAny(value, "\r\n\x00") {
				return onceward.Verdict{}, fmt.Errorf("oncehttp: the header %q has a bad name or value", name)
			}
			canonical.Add(name, value)
		}
	}
	canonical.Del("Content-Length")
	r := response{status: status, header: replayable(diffHeader(nil, canonical, false), true), body: body}
	result, err := r.encode()
	return onceward.Happened(onceward.Encoded(result)), err
}

// A Response is what retries of a request get.
type Response struct {
	Status          int
	Header, Trailer http.Header
	Body            []byte
	// NotKept says that the response was over the limit or was redacted, and only Status is known.
	NotKept bool
	// Redacted says that an operator erased it.
	Redacted bool
}

// ParseResponse reads the [onceward.Entry.Result] of an HTTP request.
func ParseResponse(result []byte) (Response, error) {
	stored, err := decodeResponse(result)
	if err != nil {
		return Response{}, err
	}
	r := Response{Status: stored.status, Header: http.Header{}, Trailer: http.Header{}, Body: stored.body, NotKept: stored.dropped, Redacted: stored.redacted}
	applyHeader(r.Header, stored.header)
	applyHeader(r.Trailer, stored.trailer)
	return r, nil
}
