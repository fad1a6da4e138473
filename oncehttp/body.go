package oncehttp

import (
	"bytes"
	"context"
	"errors"
	"io"
	"net/http"
	"sync"
	"time"

	"github.com/onceward/onceward/internal/problem"
	"github.com/onceward/onceward/oncehttp/internal/spool"
)

// readBody reads the whole body before anything runs, so that the work does not
// depend on the client. If it returns false, it has answered.
func (x *exchange) readBody() bool {
	if x.r.Body == nil || x.r.Body == http.NoBody {
		return true
	}
	if x.r.ContentLength > x.maxBody {
		x.refuse(problem.BodyTooLarge(x.maxBody))
		return false
	}
	control := http.NewResponseController(x.w)
	if x.bodyTimeout > 0 {
		_ = control.SetReadDeadline(time.Now().Add(x.bodyTimeout)) // not every writer has deadlines
	}
	if !x.spoolBody(http.MaxBytesReader(x.w, x.r.Body, x.maxBody)) {
		return false
	}
	if x.bodyTimeout > 0 {
		_ = control.SetReadDeadline(time.Time{})
	}
	if _, err := x.loadBody(); err != nil {
		x.refuseOverloaded(err)
		return false
	}
	return true
}

var readBuffers = sync.Pool{New: func() any { return new([spool.Allowance]byte) }}

// spoolBody takes room only for bytes that have come, so a slow client holds little.
func (x *exchange) spoolBody(body io.Reader) bool {
	buf := readBuffers.Get().(*[spool.Allowance]byte)
	defer readBuffers.Put(buf)
	x.upload.Expected = x.r.ContentLength
	for {
		n, readErr := body.Read(buf[:])
		if n == 0 && readErr == io.EOF {
			return true
		}
		_, spoolErr := x.upload.Write(buf[:n])
		switch tooLarge, _ := errors.AsType[*http.MaxBytesError](readErr); {
		case tooLarge != nil:
			x.refuse(problem.BodyTooLarge(tooLarge.Limit))
		case spoolErr != nil:
			x.upload.Reset()
			_, _ = io.Copy(io.Discard, body) // many clients read no answer until they have sent it all
			x.refuseOverloaded(spoolErr)
		case readErr == nil:
			continue
		case readErr == io.EOF:
			return true
		default:
			x.refuse(problem.BodyUnreadable)
		}
		return false
	}
}

// loadBody waits for room to work on the whole body, and returns it.
func (x *exchange) loadBody() ([]byte, error) {
	if x.body != nil {
		return x.body, nil
	}
	if err := x.beginArrivalStep(x.upload.Len(), copiesToIdentify); err != nil {
		return nil, err
	}
	body, ok := x.upload.InMemory()
	if !ok {
		var err error
		body, err = x.upload.After(nil)
		if err != nil {
			return nil, err
		}
	}
	x.body = body
	return body, nil
}

// unloadBody gives back loadBody's room, before anything that can take long.
func (x *exchange) unloadBody() {
	x.body = nil
	x.endStep()
}

var errBodyTaken = errors.New("outer middleware consumed the request body, so requests cannot be told apart: " +
	"mount this middleware before it, or have it restore the body")

// bodyAsSent returns the body to fingerprint. Outer middleware, such as a CSRF
// check, may have consumed it, and all requests would then look alike.
func (x *exchange) bodyAsSent() ([]byte, error) {
	switch {
	case x.upload.Len() > 0:
		return x.loadBody()
	case x.r.MultipartForm == nil && len(x.r.PostForm) > 0:
		return []byte(x.r.PostForm.Encode()), nil
	case x.r.MultipartForm != nil || x.r.ContentLength > 0: // with no length, it cannot be told from an empty one
		return nil, errBodyTaken
	default:
		return nil, nil
	}
}

// request returns the request for the next handler, with the body restored.
func (x *exchange) request(ctx context.Context) *http.Request {
	x.unloadBody()
	r := x.r.WithContext(ctx)
	switch body, inMemory := x.upload.InMemory(); {
	case !inMemory:
		r.Body = io.NopCloser(x.upload.Reader())
	case len(body) > 0:
		x.restored.Reset(body)
		r.Body = &x.restored
	default:
		r.Body = http.NoBody
	}
	return r
}

type restoredBody struct{ bytes.Reader }

func (*restoredBody) Close() error { return nil }

// InMemory implements [admit.BodyInMemory].
func (b *restoredBody) InMemory() *bytes.Reader { return &b.Reader }
