package oncehttp

import (
	"bytes"
	"context"
	"errors"
	"io"
	"net/http"
	"slices"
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
	body, err := readAll(http.MaxBytesReader(x.w, x.r.Body, x.maxBody), min(max(x.r.ContentLength, 0), trustedLength))
	if err != nil {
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
	x.body = body
	return true
}

// readAll is io.ReadAll for a body whose size is likely known. Most are far smaller
// than the room that io.ReadAll starts with.
func readAll(r io.Reader, likely int64) ([]byte, error) {
	b := make([]byte, 0, likely+1) // one more, to meet the end
	for {
		if len(b) == cap(b) {
			b = slices.Grow(b, max(len(b), bytes.MinRead))
		}
		n, err := r.Read(b[len(b):cap(b)])
		if b = b[:len(b)+n]; err == io.EOF {
			return b, nil
		} else if err != nil {
			return nil, err
		}
	}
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
		x.restored.Reset(x.body)
		r.Body = &x.restored
	}
	return r
}

type restoredBody struct{ bytes.Reader }

func (*restoredBody) Close() error { return nil }
