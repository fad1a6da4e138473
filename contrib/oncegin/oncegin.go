// Package oncegin makes a retried request to a Gin server run once. It is
// [oncehttp.Middleware] for Gin, and takes the same options.
package oncegin

import (
	"context"
	"errors"
	"net/http"

	"github.com/gin-gonic/gin"

	"github.com/onceward/onceward"
	"github.com/onceward/onceward/oncehttp"
)

type contextKey struct{}

// Middleware runs the rest of the chain once for each idempotency key. A replay
// or a refusal aborts the chain. Use it after recovery and authentication, and
// before any middleware that renders c.Errors, so that what that writes is stored.
//
// Errors given to c.Error count: [onceward.NotDone] releases the key, and one that
// may hide an effect, as [onceward.Classify] says, leaves it in doubt. So does an
// error with no response, which would otherwise be replayed as an empty 200.
func Middleware(g *onceward.Guard, opts ...oncehttp.Option) (gin.HandlerFunc, error) {
	guard, err := oncehttp.Middleware(g, opts...)
	if err != nil {
		return nil, err
	}
	return func(c *gin.Context) {
		outer := c.Request.Context()
		request := c.Request.WithContext(context.WithValue(outer, contextKey{}, c))
		ran := false
		guard(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			ran = true
			if onceward.CallFrom(r.Context()) != onceward.CallFrom(outer) {
				runGuarded(c, w, r)
				return
			}
			if r != request {
				c.Request = r // its body was read, and has been restored
			}
			c.Next()
		})).ServeHTTP(c.Writer, request)
		if !ran {
			c.Abort()
		}
	}, nil
}

// Scope is [oncehttp.Scope] for a function that reads Gin's context, where
// authentication middleware leaves the caller. It works only with [Middleware].
func Scope(fn func(*gin.Context) string) oncehttp.Option {
	return oncehttp.Scope(func(r *http.Request) string {
		return fn(r.Context().Value(contextKey{}).(*gin.Context))
	})
}

func runGuarded(c *gin.Context, w http.ResponseWriter, r *http.Request) {
	client, request, earlier := c.Writer, c.Request, len(c.Errors)
	defer func() { c.Writer, c.Request = client, request }() // for recovery too
	out := &writer{ResponseWriter: w, status: client.Status(), size: unwritten}
	c.Writer, c.Request = out, r
	c.Next()

	var errs []error
	for _, err := range c.Errors[min(earlier, len(c.Errors)):] {
		errs = append(errs, err)
	}
	answered := out.Written() || out.chosen || out.status != http.StatusOK
	switch err := errors.Join(errs...); {
	case err == nil && !answered:
		return // oncehttp tells an empty 200 from a handler that was interrupted
	case err == nil:
	case isNotDone(err):
		oncehttp.MarkNotDone(r.Context())
	case !answered, hidesEffect(r.Context(), err, out.status):
		oncehttp.MarkInDoubt(r.Context())
	}
	out.WriteHeaderNow()
}

func hidesEffect(ctx context.Context, err error, status int) bool {
	if status/100 == 4 { // input that ends early is then the client's, as when it fails to bind
		err = onceward.Permanent(err)
	}
	return onceward.Classify(ctx, err) == onceward.StateInDoubt
}

// isNotDone tells [onceward.NotDone] from a plain error: only the mark still
// means "no effect" under a context that has ended.
func isNotDone(err error) bool {
	ended, cancel := context.WithCancel(context.Background())
	cancel()
	return onceward.Classify(ended, err) == onceward.StateAbsent
}
