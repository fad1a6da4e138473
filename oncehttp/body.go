package oncehttp

import (
	"bytes"
	"context"
	"errors"
	"io"
	"net/http"
	"time"

	"github.com/onceward/onceward/internal/problem"
)

// trustedLength is as much as is allocated on the word of Content-Length.
const trustedLength = 64 << 10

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
	var buf bytes.Buffer
	buf.Grow(int(min(max(x.r.ContentLength, 0), trustedLength)) + bytes.MinRead)
	if _, err := buf.ReadFrom(http.MaxBytesReader(x.w, x.r.Body, x.maxBody)); err != nil {
		if tooLarge, ok := errors.AsType[*http.MaxBytesError](err); ok {
			x.refuse(problem.BodyTooLarge(tooLarge.Limit))
		} else {
			x.refuse(problem.BodyUnreadable)
		}
		return false
	}
	if x.bodyTimeout > 0 {
		_ = control.SetReadDeadline(time.Time{})
	}
	x.body = buf.Bytes()
	return true
}

var errBodyTaken = errors.New("outer middleware consumed the request body, so requests cannot be told apart: " +
	"mount this middleware before it, or have it restore the body")

// bodyAsSent returns the body to fingerprint. Outer middleware, such as a CSRF
// check, may have consumed it, and all requests would then look alike.
func (x *exchange) bodyAsSent() ([]byte, error) {
	switch {
	case len(x.body) > 0:
		return x.body, nil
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
	r := x.r.WithContext(ctx)
	r.Body = http.NoBody
	if len(x.body) > 0 {
		r.Body = io.NopCloser(bytes.NewReader(x.body))
	}
	return r
}
