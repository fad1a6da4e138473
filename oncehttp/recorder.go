package oncehttp

import (
	"fmt"
	"maps"
	"net/http"
	"strconv"
	"time"

	"github.com/onceward/onceward/oncehttp/internal/spool"
)

// streamAfter is how much a handler can write, without flushing, before the
// client starts to get it.
const streamAfter = 32 << 10

// A recorder is the ResponseWriter of a guarded handler. It keeps the response,
// and starts a stream to the client only if the handler flushes or writes much.
// Like any ResponseWriter, it is used by one goroutine at a time.
type recorder struct {
	client   http.ResponseWriter
	limit    int64
	header   http.Header // the handler's, which starts as a copy of the client's
	marks    marks
	deadline time.Time // the handler's, or zero
	hinted   bool      // a 1xx response was sent
	held     bool      // nothing goes to the client before deliver
	flushed  bool      // by the handler
	// unframed says that the client speaks HTTP/1.0, where a response of unknown
	// length looks whole wherever it is cut.
	unframed bool

	// Fixed by the final WriteHeader.
	status   int
	changes  []field
	declared int64 // Content-Length, or -1
	promised []string

	written int64
	body    spool.Spool // once written is over the limit, the stream discards what it has sent
	noRoom  error       // why the body was kept past the budget, or if held, is not whole
	trailer []field     // set by finish
	stream  *stream     // nil until it starts
}

func newRecorder(client http.ResponseWriter, r *http.Request, limit int64, space *spool.Space) *recorder {
	return &recorder{
		client: client, limit: limit, header: client.Header().Clone(), declared: -1, unframed: !r.ProtoAtLeast(1, 1),
		marks: marks{outer: marksFrom(r.Context())}, body: spool.Spool{Space: space},
	}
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
		} else if length := r.header["Content-Length"]; len(length) > 0 {
			if n, err := strconv.ParseUint(length[0], 10, 63); err == nil {
				r.declared, r.body.Expected = int64(n), int64(n)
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
	r.written += int64(len(p))
	if r.written > streamAfter || r.overflowed() {
		r.flow()
	}
	switch {
	case r.held: // a transaction can still be rolled back
		if r.noRoom == nil {
			_, r.noRoom = r.body.Write(p)
		}
		if r.noRoom != nil {
			return 0, r.noRoom
		}
	case r.overflowed():
		r.stream.relay(p)
	default:
		if err := r.body.Keep(p); err != nil {
			r.noRoom = err
		}
		if r.stream != nil {
			r.stream.wake()
		}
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
		r.stream = startStream(r.client, r.status, &r.body, r.declared, r.deadline)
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

// finish is called when the handler has returned, and reports whether it wrote
// nothing at all.
func (r *recorder) finish() (silent bool) {
	silent = r.status == 0
	r.WriteHeader(http.StatusOK)
	r.trailer = trailers(r.header, r.promised)
	return silent
}

// meaning returns the status that the finished response stands for.
func (r *recorder) meaning() (int, error) {
	if r.status != http.StatusOK {
		return r.status, nil
	}
	return rpcStatus(r.header, r.body.Reader())
}

// passesOnUnstored reports whether the finished response is a failure that an inner
// layer of the middleware did not store.
func (r *recorder) passesOnUnstored() bool {
	if int(r.marks.unstored.Load()) != r.status {
		return false
	}
	status, _ := r.meaning() // with an error it is zero
	return status >= 300
}

// deliver sends what the client has not got yet.
func (r *recorder) deliver() {
	if r.stream == nil {
		(&response{status: r.status, header: r.changes, trailer: r.trailer, spooled: &r.body}).send(r.client)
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
