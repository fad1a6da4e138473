package onceecho_test

import (
	"errors"
	"io"
	"net/http"
	"strings"
	"testing"

	"github.com/labstack/echo/v5"
	"github.com/labstack/echo/v5/middleware"

	"github.com/onceward/onceward"
	"github.com/onceward/onceward/contrib/internal/adaptertest"
	"github.com/onceward/onceward/contrib/onceecho"
	"github.com/onceward/onceward/oncehttp"
)

type handler = func(*echo.Context) error

var adapter = adaptertest.Adapter[handler]{
	Route:       route,
	ScopeByUser: onceecho.Scope(user),
	Text:        func(body string) handler { return func(c *echo.Context) error { return c.String(200, body) } },
	Fail:        fail,
	Failed:      adaptertest.Reply{Status: 500, Body: "sorry"},
	Hijack:      hijack,
	Greet: func(c *echo.Context) error {
		return c.Stream(200, "text/plain", io.MultiReader(strings.NewReader(user(c)+" "), c.Request().Body))
	},
	PanicInStream: func(c *echo.Context) error {
		_ = c.String(200, "half")
		_ = http.NewResponseController(c.Response()).Flush()
		panic("broken")
	},
	Cases: map[string]adaptertest.Case[handler]{
		"JSON":           adaptertest.Replayed(func(c *echo.Context) error { return c.JSON(201, []int{7}) }, 201, "[7]"),
		"nothing":        adaptertest.Replayed(fail(nil), 200, ""),
		"no content":     adaptertest.Replayed(func(c *echo.Context) error { return c.NoContent(204) }, 204, ""),
		"HTTP error":     adaptertest.Replayed(fail(echo.NewHTTPError(402, "")), 402, "sorry"),
		"HTTP error 429": adaptertest.RunsAgain(fail(echo.NewHTTPError(429, "")), 429, "sorry"),
		"hijack refused": adaptertest.Replayed(hijack, 500, "sorry"),
		"bind error":     adaptertest.Replayed(bindCutJSON, 400, "sorry"),
		"panic":          adaptertest.InDoubt(func(*echo.Context) error { panic("broken") }, 500, "sorry"),
	},
}

func route(g *onceward.Guard, probe *adaptertest.Probe, h handler, opts ...oncehttp.Option) (http.Handler, error) {
	once, err := onceecho.Middleware(g, opts...)
	if err != nil {
		return nil, err
	}
	e := echo.New()
	// It does not check for a committed response, so a second call would show.
	e.HTTPErrorHandler = func(c *echo.Context, err error) {
		status := http.StatusInternalServerError
		if known, ok := errors.AsType[*echo.HTTPError](err); ok {
			status = known.Code
		}
		_ = c.String(status, "sorry")
	}
	e.Use(func(next echo.HandlerFunc) echo.HandlerFunc {
		return func(c *echo.Context) error {
			c.Set("user", c.Request().Header.Get("User"))
			err := next(c)
			_, status := echo.ResolveResponseStatus(c.Response(), err)
			probe.Logged(status)
			return err
		}
	}, middleware.Recover(), once)
	e.POST("/", func(c *echo.Context) error {
		probe.Ran()
		return h(c)
	})
	return e, nil
}

func user(c *echo.Context) string  { return c.Get("user").(string) }
func hijack(c *echo.Context) error { return adaptertest.TakeOver(c.Response()) }
func fail(err error) handler       { return func(*echo.Context) error { return err } }

func bindCutJSON(c *echo.Context) error {
	c.Request().Header.Set("Content-Type", "application/json")
	c.Request().Body = io.NopCloser(strings.NewReader(""))
	return c.Bind(new(struct{}))
}

func TestAdapter(t *testing.T) { adapter.Run(t) }

func TestUnguardedErrorIsLeftToEcho(t *testing.T) {
	adapter.Serve(t, fail(echo.NewHTTPError(402, ""))).Expect("", "ann", adaptertest.Reply{Status: 402, Body: "sorry"})
}
