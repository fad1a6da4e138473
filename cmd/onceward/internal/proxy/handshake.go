package proxy

import (
	"context"
	"errors"
	"log/slog"
	"net/http"
	"net/http/httptrace"
	"sync/atomic"
	"time"
)

const (
	// handshakeTries bounds the connections on which one request is offered.
	handshakeTries = 3
	resendPause    = 20 * time.Millisecond

	// shortHold is how long a body waits for an upstream that may never ask for it.
	shortHold = time.Second
	// longHold is for one that is known to ask. Its silence means that the connection is
	// in its accept queue, where a server that is stopping can leave it until it exits.
	longHold = 30 * time.Second
)

var errNotAsked = errors.New("the connection ended before the upstream asked for the body")

// A handshaker sends a guarded request's header with Expect: 100-continue, and its body
// only when the upstream asks. If the connection ends with no byte of the body sent and no
// byte of an answer received, a handler that reads before it acts has done nothing.
// The middleware keeps the upstream's 100 Continue from the client.
type handshaker struct {
	next http.RoundTripper
	log  *slog.Logger
	asks atomic.Bool // the upstream is known to send 100 Continue
}

func (h *handshaker) RoundTrip(r *http.Request) (*http.Response, error) {
	ctx := r.Context()
	trip := tripOf(ctx)
	if !isGuarded(ctx) || !trip.hasBody {
		return h.next.RoundTrip(r)
	}
	for try := 1; ; try++ {
		res, err := h.offer(r)
		if !errors.Is(err, errNotAsked) {
			return res, err
		}
		trip.sent.Store(false)
		if try == handshakeTries {
			return nil, err
		}
		h.log.DebugContext(ctx, "sending the request again", "reason", err)
		time.Sleep(time.Duration(try) * resendPause)
	}
}

// offer makes one try. After errNotAsked, r's body is unread.
func (h *handshaker) offer(r *http.Request) (*http.Response, error) {
	ctx := r.Context()
	body := newHeldBody(r.Body, h.holdFor(ctx))
	res, err := h.next.RoundTrip(expecting(r, body))
	if body.asked.Load() {
		h.asks.Store(true)
	}
	switch {
	case err != nil:
		// If it was we who hung up, the upstream may still be at work.
		if body.withdraw() && body.connected() && !body.heard.Load() && ctx.Err() == nil {
			return nil, errNotAsked
		}
		return nil, err
	case body.asked.Load():
	case res.StatusCode == http.StatusExpectationFailed && body.withdraw():
		_ = res.Body.Close()
		h.log.WarnContext(ctx, "the upstream refuses the handshake with 417, so the request goes without it")
		return h.next.RoundTrip(r)
	case body.left():
		h.asks.Store(false)
		h.log.WarnContext(ctx, "the upstream did not ask for the body, so the handshake only delayed the request", "delay", body.hold)
	case !res.Close: // it has answered early, and the next bytes that it expects are the body's
		body.release()
	}
	return res, nil
}

// holdFor leaves the upstream at least half of the request's time.
func (h *handshaker) holdFor(ctx context.Context) time.Duration {
	hold := shortHold
	if h.asks.Load() {
		hold = longHold
	}
	if deadline, ok := ctx.Deadline(); ok {
		return min(hold, time.Until(deadline)/2)
	}
	return hold
}

// expecting returns a copy of r that offers body.
func expecting(r *http.Request, body *heldBody) *http.Request {
	r = r.WithContext(httptrace.WithClientTrace(r.Context(), body.trace()))
	r.Body, r.Header = body, r.Header.Clone()
	// In lower case, the transport does not see the header. Its own handshake has one wait
	// for all requests, and spends the body on a 417.
	r.Header["expect"] = []string{"100-continue"}
	if r.ContentLength < 0 {
		r.TransferEncoding = []string{"chunked"} // or the transport may read the body to decide
	}
	return r
}
