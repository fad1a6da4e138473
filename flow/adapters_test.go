package flow_test

import (
	"context"
	"crypto/rand"
	"errors"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/onceward/onceward"
	"github.com/onceward/onceward/consumer"
	"github.com/onceward/onceward/flow"
	"github.com/onceward/onceward/oncehttp"
)

// checkout is a handler that knows nothing of the middleware.
func checkout(f *flow.Flow[string, string], whilePending int) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		receipt, err := f.Run(r.Context(), "order", string(body))
		switch {
		case err == nil:
			_, _ = io.WriteString(w, receipt)
		case onceward.IsPermanent(err):
			w.WriteHeader(http.StatusPaymentRequired)
		default:
			w.WriteHeader(whilePending)
		}
	}
}

func (r *rig) guarded(g *onceward.Guard, h http.Handler, opts ...oncehttp.Option) http.Handler {
	middleware, err := oncehttp.Middleware(g, opts...)
	r.must(err)
	return middleware(h)
}

func post(h http.Handler, body string) (w *httptest.ResponseRecorder) {
	w = httptest.NewRecorder()
	defer func() {
		if recover() != nil {
			w.Code = 0
		}
	}()
	req := httptest.NewRequestWithContext(context.Background(), http.MethodPost, "/orders", strings.NewReader(body))
	req.Header.Set("Idempotency-Key", "k")
	h.ServeHTTP(w, req)
	return w
}

func (r *rig) wantAnswer(h http.Handler, body string, status int, replayed bool) {
	r.Helper()
	if w := post(h, body); w.Code != status || (w.Header().Get("Idempotent-Replayed") != "") != replayed {
		r.Fatalf("the answer is %d %v %s, want %d, replayed %v", w.Code, w.Header(), w.Body, status, replayed)
	}
}

func (r *rig) inDoubt() (keys []string) {
	for _, e := range r.records() {
		if e.State == onceward.StateInDoubt {
			keys = append(keys, e.Name)
		}
	}
	return keys
}

func TestAnAnswerGivenWhileTheFlowIsPendingIsNotStored(t *testing.T) {
	for name, c := range map[string]struct {
		status int
		around func(*rig, http.Handler) http.Handler
	}{
		"202": {status: http.StatusAccepted},
		"500": {status: http.StatusInternalServerError},
		"503": {status: http.StatusServiceUnavailable},
		"marked in doubt": {http.StatusBadGateway, func(_ *rig, next http.Handler) http.Handler {
			return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
				answer := httptest.NewRecorder()
				next.ServeHTTP(answer, r)
				if answer.Code == http.StatusBadGateway {
					oncehttp.MarkInDoubt(r.Context())
				}
				w.WriteHeader(answer.Code)
			})
		}},
		"two layers": {http.StatusInternalServerError, func(r *rig, next http.Handler) http.Handler {
			return r.guarded(r.guard, next, oncehttp.Name("inner"))
		}},
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t)
			r.fail("b", errTimeout)
			f := r.open(r.steps("a", "b"))
			var h http.Handler = checkout(f, c.status)
			if c.around != nil {
				h = c.around(r, h)
			}
			h = r.guarded(r.guard, h)
			r.wantAnswer(h, "=", c.status, false)
			r.wantAnswer(h, "another amount", http.StatusUnprocessableEntity, false)
			r.wantAnswer(h, "=", c.status, false)
			r.wantAnswer(r.guarded(r.guard, http.NotFoundHandler()), "=", http.StatusNotFound, false) // it fails before its flow
			r.must(f.Resolve(t.Context(), r.get(f).Steps[1].Record, onceward.Happened("B")))
			r.await(f, flow.StateDone)
			if keys := r.inDoubt(); keys != nil {
				t.Fatalf("%q are in doubt", keys)
			}
			r.wantAnswer(h, "another amount", http.StatusUnprocessableEntity, false)
			r.wantAnswer(h, "=", http.StatusOK, false)
			r.wantAnswer(h, "=", http.StatusOK, true)
			r.wantEffects("a", "b")
		})
	}
}

// A mortalStore takes no more writes once it has died.
type mortalStore struct {
	onceward.Store
	dead atomic.Bool
}

func (s *mortalStore) Swap(ctx context.Context, old uint64, rec onceward.Record) (onceward.Record, error) {
	if s.dead.Load() {
		return onceward.Record{}, errDown
	}
	return s.Store.Swap(ctx, old, rec)
}

func TestAHandlerThatDiesLeavesNoKeyInDoubt(t *testing.T) {
	r := newRig(t)
	f := r.open(r.steps("a"))
	store := &mortalStore{Store: r.store}
	g, err := onceward.New(store, onceward.Lease(500*time.Millisecond), onceward.Logger(nil))
	r.must(err)
	r.wantAnswer(r.guarded(g, http.HandlerFunc(func(w http.ResponseWriter, req *http.Request) {
		checkout(f, http.StatusServiceUnavailable)(w, req)
		store.dead.Store(true)
	})), "=", http.StatusOK, false)
	ended, end := context.WithCancel(t.Context())
	end()
	_ = g.Shutdown(ended)

	r.eventually("its lease has lapsed", func() bool { return len(r.records()) == 2 }) // the flow's header and its step
	h := r.guarded(r.guard, checkout(f, http.StatusServiceUnavailable))
	r.wantAnswer(h, "another amount", http.StatusUnprocessableEntity, false)
	r.wantAnswer(h, "=", http.StatusOK, false)
	r.wantEffects("a")
}

func TestAHandlerThatFailsAfterItsFlow(t *testing.T) {
	for name, c := range map[string]struct {
		then         func(context.Context)
		first, retry int
	}{
		"panics":                 {func(context.Context) { panic("oops") }, 0, http.StatusOK},
		"is cut off":             {func(context.Context) { panic(http.ErrAbortHandler) }, http.StatusConflict, http.StatusOK},
		"has a doubt of its own": {oncehttp.MarkInDoubt, http.StatusBadGateway, http.StatusInternalServerError},
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t)
			f := r.open(r.steps("a"))
			r.wantAnswer(r.guarded(r.guard, http.HandlerFunc(func(_ http.ResponseWriter, req *http.Request) {
				_, _ = f.Run(req.Context(), "order", "=")
				c.then(req.Context())
			})), "=", c.first, false)
			r.wantAnswer(r.guarded(r.guard, checkout(f, http.StatusServiceUnavailable)), "=", c.retry, false)
			r.wantEffects("a")
		})
	}
}

func TestARetryCannotStartAFlowUnderAnotherKey(t *testing.T) {
	r := newRig(t)
	r.fail("a", errTimeout)
	f := r.open(r.steps("a"))
	var err error
	h := r.guarded(r.guard, http.HandlerFunc(func(w http.ResponseWriter, req *http.Request) {
		_, err = f.Run(req.Context(), rand.Text(), "=")
		w.WriteHeader(http.StatusInternalServerError)
	}))
	for range 3 {
		r.wantAnswer(h, "=", http.StatusInternalServerError, false)
	}
	r.wantIs(err, nil, "make the flow's key from the request")
	r.wantEffects("a")
}

func TestAMessageWaitsForItsFlow(t *testing.T) {
	for name, opts := range map[string][]consumer.Option{
		"by default":       nil,
		"holding doubt":    {consumer.OnDoubt(onceward.Hold)},
		"keeping failures": {consumer.RemoveOnFailure(false)},
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t)
			r.fail("a", errTimeout)
			f := r.open(r.steps("a"))
			c, err := consumer.New(r.guard, "orders", func(id string) string { return id }, func(ctx context.Context, id string) error {
				_, err := f.Run(ctx, id, "=")
				return err
			}, opts...)
			r.must(err)
			if err := c.Handle(t.Context(), "order"); !errors.Is(err, flow.ErrPending) || onceward.IsPermanent(err) {
				t.Fatalf("Handle gave %v", err)
			}
			if result := c.Try(t.Context(), "order", 1); result.Ack || !result.Waiting {
				t.Fatalf("Try gave %+v", result)
			}
			r.must(f.Resolve(t.Context(), r.get(f).Steps[0].Record, onceward.Happened("A")))
			r.must(errors.Join(c.Handle(t.Context(), "order"), f.Close()))
			if result := c.Try(t.Context(), "another", 1); result.Ack || !result.Waiting {
				t.Fatalf("after Close, Try gave %+v", result)
			}
			r.wantEffects("a")
		})
	}
}

func TestAHandlerAnswersAfterItsClaimHasBeenRenewed(t *testing.T) {
	const lease = 600 * time.Millisecond
	r := newRig(t)
	f := r.open(func(context.Context, string) (string, error) {
		time.Sleep(lease / 2)
		return "", nil
	})
	g, err := onceward.New(r.store, onceward.Lease(lease), onceward.Logger(nil))
	r.must(err)
	h := r.guarded(g, checkout(f, http.StatusServiceUnavailable))
	var answered atomic.Bool
	go func() {
		post(h, "=")
		answered.Store(true)
	}()
	r.eventually("the handler has answered", answered.Load)
}
