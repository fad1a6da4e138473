package oncehttp

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"
	"time"

	"github.com/onceward/onceward/internal/backoff"
)

// repeat sends a request that has its key, until its answer is final.
func (t *Transport) repeat(req *http.Request) (*http.Response, error) {
	ctx, attempts := req.Context(), cmp.Or(t.MaxAttempts, 6)
	if req.GetBody == nil && req.Body != nil && req.Body != http.NoBody {
		attempts = 1
	}
	delays := backoff.Policy{First: cmp.Or(t.FirstDelay, 500*time.Millisecond), Cap: cmp.Or(t.MaxDelay, 10*time.Second)}
	for sent := 1; ; sent++ {
		res, v, err := t.attempt(req)
		step := delays.Delay(sent)
		delay := max(step, v.after+step/2) // so clients that were told one time do not all come then
		deadline, limited := ctx.Deadline()
		if !v.retry || sent >= attempts || ctx.Err() != nil ||
			v.after > cmp.Or(t.MaxRetryAfter, time.Minute) || (limited && time.Until(deadline) <= delay) {
			return res, err
		}
		if res != nil {
			_ = res.Body.Close() // what was left unread costs only its connection
		}
		if !backoff.Sleep(ctx, delay) {
			return nil, context.Cause(ctx)
		}
		if req = req.Clone(ctx); req.GetBody != nil {
			if req.Body, err = req.GetBody(); err != nil {
				return nil, fmt.Errorf("oncehttp: the body cannot be sent again: %w", err)
			}
		}
	}
}

var errAttemptTimeout = fmt.Errorf("oncehttp: the attempt timed out: %w", context.DeadlineExceeded)

func (t *Transport) attempt(req *http.Request) (*http.Response, verdict, error) {
	if t.AttemptTimeout <= 0 {
		return t.send(req)
	}
	ctx, cancel := context.WithCancelCause(req.Context())
	timer := time.AfterFunc(t.AttemptTimeout, func() { cancel(errAttemptTimeout) })
	res, v, err := t.send(req.WithContext(ctx))
	if inTime := timer.Stop(); !inTime && err == nil { // its body can no longer be read
		_ = res.Body.Close()
		return nil, verdict{retry: true}, errAttemptTimeout
	}
	if err != nil {
		cancel(nil)
		return nil, v, err
	}
	res.Body = cancellingBody{res.Body, cancel}
	return res, v, nil
}

// A cancellingBody ends its attempt's context when it is closed.
type cancellingBody struct {
	io.ReadCloser
	cancel context.CancelCauseFunc
}

func (b cancellingBody) Close() error {
	defer b.cancel(nil)
	return b.ReadCloser.Close()
}

func (t *Transport) send(req *http.Request) (*http.Response, verdict, error) {
	res, err := t.base().RoundTrip(req)
	if err != nil {
		_, untrusted := errors.AsType[*tls.CertificateVerificationError](err)
		malformed := req.URL.Host == "" || strings.HasPrefix(err.Error(), "net/http: invalid") // it has no type
		return nil, verdict{retry: !untrusted && !malformed}, err
	}
	if res.Request == nil {
		res.Request = req
	}
	return res, judgeResponse(res), nil
}
