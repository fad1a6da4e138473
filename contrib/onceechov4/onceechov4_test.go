package onceechov4_test

import (
	"context"
	"errors"
	"io"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"net/url"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/labstack/echo/v4"
	"github.com/labstack/echo/v4/middleware"

	"github.com/onceward/onceward"
	"github.com/onceward/onceward/contrib/onceechov4"
	"github.com/onceward/onceward/oncehttp"
	"github.com/onceward/onceward/store/memstore"
)

type server struct {
	*httptest.Server
	runs   atomic.Int32
	logged chan int // the status of each request, as outer middleware sees it
}

type reply struct {
	status   int
	body     string
	replayed bool
}

func newGuard(t *testing.T) *onceward.Guard {
	t.Helper()
	g, err := onceward.New(memstore.New(), onceward.Logger(slog.New(slog.DiscardHandler)))
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = g.Shutdown(context.Background()) })
	return g
}

func (s *server) send(ctx context.Context, path, key, user string) (*http.Response, error) {
	r, err := http.NewRequestWithContext(ctx, http.MethodPost, s.URL+path, strings.NewReader("order"))
	if err != nil {
		return nil, err
	}
	r.Header.Set("User", user)
	if key != "" {
		r.Header.Set("Idempotency-Key", key)
	}
	return s.Client().Do(r)
}

func (s *server) post(t *testing.T, path, key, user string) reply {
	t.Helper()
	resp, err := s.send(t.Context(), path, key, user)
	if err != nil {
		t.Fatal(err)
	}
	defer resp.Body.Close()
	body, err := io.ReadAll(resp.Body)
	if err != nil {
		t.Fatal(err)
	}
	return reply{resp.StatusCode, strings.TrimSpace(string(body)), resp.Header.Get("Idempotent-Replayed") == "true"}
}

// What a retry gets.
const (
	replayed = iota
	runsAgain
	inDoubt
)

func (s *server) check(t *testing.T, want reply, retry int) {
	t.Helper()
	if got := s.post(t, "/", "k", "ann"); got != want {
		t.Errorf("first: got %+v, want %+v", got, want)
	}
	if got := <-s.logged; got != want.status {
		t.Errorf("outer middleware saw status %d, want %d", got, want.status)
	}
	got, runs := s.post(t, "/", "k", "ann"), int32(1)
	switch retry {
	case replayed:
		want.replayed = true
	case runsAgain:
		runs = 2
	case inDoubt:
		want = reply{status: 500, body: got.body}
		if !strings.Contains(got.body, "urn:onceward:outcome-unknown") {
			t.Errorf("retry: got %q, want outcome-unknown", got.body)
		}
	}
	if logged := <-s.logged; got != want || logged != want.status || s.runs.Load() != runs {
		t.Errorf("retry: got %+v, logged as %d, after %d runs; want %+v after %d", got, logged, s.runs.Load(), want, runs)
	}
}

func TestBadOptionIsAnError(t *testing.T) {
	if _, err := onceechov4.Middleware(newGuard(t), oncehttp.MaxBody(0)); err == nil {
		t.Error("no error")
	}
}

func TestScopeReadsWhatAuthenticationStored(t *testing.T) {
	s := serve(t, greet, onceechov4.Scope(user))
	for i, name := range []string{"ann", "bob", "ann", "bob"} {
		if got, want := s.post(t, "/", "k", name), (reply{200, name + " order", i >= 2}); got != want {
			t.Errorf("got %+v, want %+v", got, want)
		}
	}
}

func TestWebhookWithNoIDKeepsItsBody(t *testing.T) {
	s := serve(t, greet, oncehttp.Webhook("/", oncehttp.FromJSON("id")))
	if got := s.post(t, "/", "", "ann"); got.body != "ann order" {
		t.Errorf("got %+v", got)
	}
}

func TestUnguardedRequestCanHijack(t *testing.T) {
	if got := serve(t, hijack).post(t, "/", "", "ann"); got.status != http.StatusTeapot {
		t.Errorf("got %+v", got)
	}
}

func takeOver(w http.ResponseWriter) error {
	conn, _, err := http.NewResponseController(w).Hijack()
	if err != nil {
		return err
	}
	defer conn.Close()
	_, err = io.WriteString(conn, "HTTP/1.1 418 Teapot\r\nContent-Length: 0\r\n\r\n")
	return err
}

func TestPanicInAStreamDoesNotLookWhole(t *testing.T) {
	s := serve(t, panicInStream)
	resp, err := s.send(t.Context(), "/", "k", "ann")
	if err == nil {
		defer resp.Body.Close()
		_, err = io.ReadAll(resp.Body)
	}
	if err == nil {
		t.Error("the response looks whole")
	}
	if got := s.post(t, "/", "k", "ann"); !strings.Contains(got.body, "outcome-unknown") {
		t.Errorf("retry: got %+v", got)
	}
}

func serve(t *testing.T, handler echo.HandlerFunc, opts ...oncehttp.Option) *server {
	t.Helper()
	once, err := onceechov4.Middleware(newGuard(t), opts...)
	if err != nil {
		t.Fatal(err)
	}
	s := &server{logged: make(chan int, 10)}
	e := echo.New()
	e.Logger.SetOutput(io.Discard)
	// It does not check for a committed response, so a second call would show.
	e.HTTPErrorHandler = func(err error, c echo.Context) {
		status := http.StatusInternalServerError
		if known, ok := errors.AsType[*echo.HTTPError](err); ok {
			status = known.Code
		}
		_ = c.String(status, "sorry")
	}
	e.Use(func(next echo.HandlerFunc) echo.HandlerFunc {
		return func(c echo.Context) error {
			c.Set("user", c.Request().Header.Get("User"))
			err := next(c)
			s.logged <- c.Response().Status
			return err
		}
	}, middleware.Recover(), once)
	e.POST("/", func(c echo.Context) error {
		s.runs.Add(1)
		return handler(c)
	})
	s.Server = httptest.NewServer(e)
	t.Cleanup(s.Close)
	return s
}

func user(c echo.Context) string  { return c.Get("user").(string) }
func hijack(c echo.Context) error { return takeOver(c.Response()) }

func fail(err error) echo.HandlerFunc { return func(echo.Context) error { return err } }

func greet(c echo.Context) error {
	return c.Stream(200, "text/plain", io.MultiReader(strings.NewReader(user(c)+" "), c.Request().Body))
}

func bindCutJSON(c echo.Context) error {
	c.Request().Header.Set("Content-Type", "application/json")
	c.Request().Body = io.NopCloser(strings.NewReader(""))
	return c.Bind(new(struct{}))
}

func panicInStream(c echo.Context) error {
	_ = c.String(200, "half")
	_ = http.NewResponseController(c.Response()).Flush()
	panic("broken")
}

func TestWhatTheClientGotIsWhatIsStored(t *testing.T) {
	failure, sorry := errors.New("failure"), reply{status: 500, body: "sorry"}
	for name, c := range map[string]struct {
		handler echo.HandlerFunc
		want    reply
		retry   int
	}{
		"JSON":             {func(c echo.Context) error { return c.JSON(201, []int{7}) }, reply{status: 201, body: "[7]"}, replayed},
		"nothing":          {fail(nil), reply{status: 200}, replayed},
		"no content":       {func(c echo.Context) error { return c.NoContent(204) }, reply{status: 204}, replayed},
		"HTTP error":       {fail(echo.NewHTTPError(402, "")), reply{status: 402, body: "sorry"}, replayed},
		"HTTP error 429":   {fail(echo.NewHTTPError(429, "")), reply{status: 429, body: "sorry"}, runsAgain},
		"hijack refused":   {hijack, sorry, replayed},
		"error":            {fail(failure), sorry, replayed},
		"error, not done":  {fail(onceward.NotDone(failure)), sorry, runsAgain},
		"error, in doubt":  {fail(onceward.InDoubt(failure)), sorry, inDoubt},
		"timeout":          {fail(context.DeadlineExceeded), sorry, inDoubt},
		"dropped call":     {fail(&url.Error{Op: "Post", Err: io.EOF}), sorry, inDoubt},
		"answer cut short": {fail(io.ErrUnexpectedEOF), sorry, inDoubt},
		"bind error":       {bindCutJSON, reply{status: 400, body: "sorry"}, replayed},
		"panic":            {func(echo.Context) error { panic("broken") }, sorry, inDoubt},
	} {
		t.Run(name, func(t *testing.T) { serve(t, c.handler).check(t, c.want, c.retry) })
	}
}

func TestUnguardedErrorIsLeftToEcho(t *testing.T) {
	got := serve(t, fail(echo.NewHTTPError(402, ""))).post(t, "/", "", "ann")
	if want := (reply{status: 402, body: "sorry"}); got != want {
		t.Errorf("got %+v, want %+v", got, want)
	}
}

func TestLargeResponseArrivesInsideTimeoutHandler(t *testing.T) {
	once, err := onceechov4.Middleware(newGuard(t))
	if err != nil {
		t.Fatal(err)
	}
	e, body := echo.New(), strings.Repeat("x", 40<<10)
	e.POST("/", func(c echo.Context) error { return c.String(200, body) }, once)
	s := &server{Server: httptest.NewServer(http.TimeoutHandler(e, time.Minute, ""))} // its writer cannot flush
	defer s.Close()
	for _, replayed := range []bool{false, true} {
		if got := s.post(t, "/", "k", "ann"); got != (reply{200, body, replayed}) {
			t.Errorf("got %d with %d bytes, replayed %v", got.status, len(got.body), got.replayed)
		}
	}
}
