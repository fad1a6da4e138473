package oncehttp

import (
	"fmt"
	"maps"
	"net/http"
	"strconv"
	"sync/atomic"
	"time"
)

// streamAfter is how much a handler can write, without flushing, before the
// client starts to get it.
const streamAfter = 32 << 10

// A recorder is the ResponseWriter of a guarded handler. It keeps the response,
// and starts a stream to the client only if the handler flushes or writes much.
// Like any ResponseWriter, it is used by one goroutine at a time.
type recorder struct {
	client  http.ResponseWriter
	limit   int64
	header  http.Header // the handler's, which starts as a copy of the client's
	mark    atomic.Int32
	hinted  bool // a 1xx response was sent
	held    bool // nothing goes to the client before deliver
	flushed bool // by the handler
	// unframed says that the client speaks HTTP/1.0, where a response of unknown
	// length looks whole wherever it is cut.
	unframed bool

	// Fixed by the final WriteHeader.
	status   int
	changes  []field
	declared int64 // Content-Length, or -1
	promised []string

	written int64
	body    []byte  // nil once written is over the limit, unless held
	trailer []field // set by seal
	stream  *stream // nil until it starts
}

func newRecorder(client http.ResponseWriter, r *http.Request, limit int64) *recorder {
	return &recorder{client: client, limit: limit, header: client.Header().Clone(), declared: -1, unframed: !r.ProtoAtLeast(1, 1)}
}

func (r *recorder) Header() http.Header { return r.header }

func (r *recorder) WriteHeader(status int) {
	switch {
	case r.status != 0:
	case status < 100 || status > 999 || status == http.StatusSwitchingProtocols:
		panic(fmt.Sprintf("oncehttp: a guarded request cannot be answered with status %d", status))
	case status < 200:
		r.hint(status)
	default:
		// After a 1xx, ReverseProxy clears all headers, the outer ones too.
		r.status, r.changes = status, diffHeader(r.client.Header(), r.header, !r.hinted)
		r.promised = headerNames(r.header["Trailer"])
		if !bodyAllowed(status) {
			r.declared = 0
		} else if length := r.header.Get("Content-Length"); length != "" {
			if n, err := strconv.ParseUint(length, 10, 63); err == nil {
				r.declared = int64(n)
			}
		}
	}
}

// hint passes on an informational response, such as 103, which is not stored.
func (r *recorder) hint(status int) {
	r.hinted = true
	if status == http.StatusContinue {
		return // the body has been read already
	}
	h := r.client.Header()
	outer := h.Clone()
	maps.Copy(h, r.header)
	r.client.WriteHeader(status)
	clear(h)
	maps.Copy(h, outer)
}

func bodyAllowed(status int) bool {
	return status != http.StatusNoContent && status != http.StatusNotModified
}

func (r *recorder) Write(p []byte) (int, error) {
	r.WriteHeader(http.StatusOK)
	switch {
	case len(p) == 0:
		return 0, nil
	case !bodyAllowed(r.status):
		return 0, http.ErrBodyNotAllowed
	case r.declared >= 0 && r.written+int64(len(p)) > r.declared:
		return 0, http.ErrContentLength
	}
	if r.written += int64(len(p)); r.written > streamAfter || r.overflowed() {
		r.flow()
	}
	if r.overflowed() && !r.held {
		r.body = nil
	} else {
		r.body = append(r.body, p...)
	}
	if r.stream != nil {
		r.stream.write(p)
	}
	return len(p), nil
}

func (r *recorder) Flush() {
	r.WriteHeader(http.StatusOK)
	r.flushed = true
	r.flow()
}

// flow starts the stream, unless the client could take a part for the whole and
// there is room to hold it back.
func (r *recorder) flow() {
	looksWhole := r.declared == 0 || (r.declared < 0 && r.unframed)
	if r.stream == nil && !r.held && (!looksWhole || r.overflowed()) {
		applyHeader(r.client.Header(), r.changes)
		r.stream = startStream(r.client, r.status, r.body, r.declared, max(r.limit, streamAfter))
	}
}

// The methods of http.ResponseController that are safe to pass on. There is no
// Unwrap, as it would let a handler get round the recorder.

func (r *recorder) SetReadDeadline(time.Time) error { return nil } // the body has been read
func (r *recorder) EnableFullDuplex() error         { return nil }
func (r *recorder) SetWriteDeadline(t time.Time) error {
	return http.NewResponseController(r.client).SetWriteDeadline(t)
}

func (r *recorder) overflowed() bool { return r.written > r.limit }

// seal is called when the handler has returned, and reports whether it wrote
// nothing at all.
func (r *recorder) seal() (silent bool) {
	silent = r.status == 0
	r.WriteHeader(http.StatusOK)
	r.trailer = trailers(r.header, r.promised)
	return silent
}

// deliver sends what the client has not got yet.
func (r *recorder) deliver() {
	if r.stream == nil {
		(&response{status: r.status, header: r.changes, trailer: r.trailer, body: r.body}).send(r.client)
		return
	}
	r.stream.finish()
	setTrailers(r.client.Header(), r.trailer)
}

// abort breaks off the response if it has begun, and reports whether it had.
func (r *recorder) abort() (begun bool) {
	if r.stream != nil {
		r.stream.abort()
	}
	return r.stream != nil
}
