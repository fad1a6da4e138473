// Package onceechov4 makes a retried request to an Echo v4 server run once. It is
// [oncehttp.Middleware] for Echo, and takes the same options.
package onceechov4

import (
	"context"
	"net/http"

	"github.com/labstack/echo/v4"

	"github.com/onceward/onceward"
	"github.com/onceward/onceward/oncehttp"
)

type contextKey struct{}

// Middleware runs the rest of the chain once for each idempotency key. Use it
// after recovery and authentication.
//
// A guarded handler's error goes to Echo's HTTPErrorHandler at once, so that its
// response is stored; outer middleware sees the status, and no error. An error
// that is or wraps [onceward.NotDone] releases the key, and one that may hide an
// effect, as [onceward.Classify] says, leaves it in doubt. Echo reads a status only
// from an outermost HTTPError, so give such a mark to its SetInternal.
func Middleware(g *onceward.Guard, opts ...oncehttp.Option) (echo.MiddlewareFunc, error) {
	guard, err := oncehttp.Middleware(g, opts...)
	if err != nil {
		return nil, err
	}
	return func(next echo.HandlerFunc) echo.HandlerFunc {
		return func(c echo.Context) (err error) {
			outer := c.Request().Context()
			request := c.Request().WithContext(context.WithValue(outer, contextKey{}, c))
			guard(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
				if onceward.CallFrom(r.Context()) != onceward.CallFrom(outer) {
					runGuarded(c, next, w, r)
					return
				}
				if r != request {
					c.SetRequest(r) // its body was read, and has been restored
				}
				err = next(c)
			})).ServeHTTP(c.Response(), request)
			return err
		}
	}, nil
}

// Scope is [oncehttp.Scope] for a function that reads Echo's context, where
// authentication middleware leaves the caller. It works only with [Middleware].
func Scope(fn func(echo.Context) string) oncehttp.Option {
	return oncehttp.Scope(func(r *http.Request) string {
		return fn(r.Context().Value(contextKey{}).(echo.Context))
	})
}

func runGuarded(c echo.Context, next echo.HandlerFunc, w http.ResponseWriter, r *http.Request) {
	defer c.SetResponse(c.Response()) // for recovery too
	defer c.SetRequest(c.Request())
	response := echo.NewResponse(w, c.Echo())
	response.Status = http.StatusOK
	c.SetResponse(response)
	c.SetRequest(r)
	if err := next(c); err != nil {
		c.Error(err)
		mark(r.Context(), err, response.Status)
	}
}

// mark passes on what err says about the request's effect. An error that says
// nothing leaves the response to be stored like any other.
func mark(ctx context.Context, err error, status int) {
	judged := err
	if status/100 == 4 { // input that ends early is then the client's, as when it fails to bind
		judged = onceward.Permanent(err)
	}
	// Under a context that has ended, only NotDone still means no effect.
	ended, cancel := context.WithCancel(ctx)
	cancel()
	switch {
	case onceward.Classify(ctx, judged) == onceward.StateInDoubt:
		oncehttp.MarkInDoubt(ctx)
	case onceward.Classify(ended, err) == onceward.StateAbsent:
		oncehttp.MarkNotDone(ctx)
	}
}
