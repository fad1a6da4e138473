package oncehttp

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptrace"
	"strings"
	"sync/atomic"
	"time"

	"github.com/onceward/onceward/internal/backoff"
	"github.com/onceward/onceward/internal/unanswered"
)

// deliver sends a request that has its key. The last attempt alone can hide what an
// earlier one did, so it tells the caller's own call if the outcome is unknown.
func (t *Transport) deliver(req *http.Request) (*http.Response, error) {
	res, unknown, err := t.repeat(req)
	if !unknown {
		return res, err
	}
	unanswered.Note(req.Context())
	if unanswered.NeverSent(err) && req.Context().Err() == nil {
		//nolint:errorlint // whoever found a refused connection in the chain would take it that nothing ran
		err = fmt.Errorf("oncehttp: the request was sent and may have run, and sending it again failed: %v", err)
	}
	return res, err
}

// repeat sends a request until its answer is final. unknown reports that an attempt
// may have run, and that no later one brought the result.
func (t *Transport) repeat(req *http.Request) (_ *http.Response, unknown bool, _ error) {
	ctx, attempts := req.Context(), cmp.Or(t.MaxAttempts, 6)
	if req.GetBody == nil && req.Body != nil && req.Body != http.NoBody {
		attempts = 1
	}
	delays := backoff.Policy{First: cmp.Or(t.FirstDelay, 500*time.Millisecond), Cap: cmp.Or(t.MaxDelay, 10*time.Second)}
	for sent := 1; ; sent++ {
		res, v, err := t.attempt(req)
		unknown = (unknown || v.mayHaveRun) && !v.definite
		step := delays.Delay(sent)
		delay := max(step, v.after+step/2) // so clients that were told one time do not all come then
		deadline, limited := ctx.Deadline()
		if !v.retry || sent >= attempts || ctx.Err() != nil ||
			v.after > cmp.Or(t.MaxRetryAfter, time.Minute) || (limited && time.Until(deadline) <= delay) {
			return res, unknown, err
		}
		if res != nil {
			_ = res.Body.Close() // what was left unread costs only its connection
		}
		if !backoff.Sleep(ctx, delay) {
			return nil, unknown, context.Cause(ctx)
		}
		req = req.Clone(ctx)
		if req.GetBody != nil {
			if req.Body, err = req.GetBody(); err != nil {
				return nil, unknown, fmt.Errorf("oncehttp: the body cannot be sent again: %w", err)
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
		return nil, verdict{retry: true, mayHaveRun: true}, errAttemptTimeout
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
	// When a reused connection fails, net/http sends the request again and reports only that.
	var written, resent atomic.Bool
	req = req.WithContext(httptrace.WithClientTrace(req.Context(), &httptrace.ClientTrace{
		WroteHeaders: func() { written.Store(true) },
		GetConn:      func(string) { resent.Store(written.Load()) },
	}))
	res, err := t.base().RoundTrip(req)
	if err != nil {
		_, untrusted := errors.AsType[*tls.CertificateVerificationError](err)
		malformed := req.URL.Host == "" || strings.HasPrefix(err.Error(), "net/http: invalid") // it has no type
		return nil, verdict{retry: !untrusted && !malformed, mayHaveRun: resent.Load() || !unanswered.NeverSent(err)}, err
	}
	if res.Request == nil {
		res.Request = req
	}
	v := judgeResponse(res)
	v.mayHaveRun = v.mayHaveRun || resent.Load()
	return res, v, nil
}
