package oncegin_test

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

	"github.com/gin-gonic/gin"

	"github.com/onceward/onceward"
	"github.com/onceward/onceward/contrib/oncegin"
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
	if _, err := oncegin.Middleware(newGuard(t), oncehttp.MaxBody(0)); err == nil {
		t.Error("no error")
	}
}

func TestScopeReadsWhatAuthenticationStored(t *testing.T) {
	s := serve(t, greet, oncegin.Scope(user))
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

func serve(t *testing.T, handler gin.HandlerFunc, opts ...oncehttp.Option) *server {
	t.Helper()
	once, err := oncegin.Middleware(newGuard(t), opts...)
	if err != nil {
		t.Fatal(err)
	}
	s := &server{logged: make(chan int, 10)}
	gin.SetMode(gin.ReleaseMode)
	router := gin.New()
	router.Use(func(c *gin.Context) {
		c.Set("user", c.GetHeader("User"))
		c.Set("client", c.Request.Context())
		c.Next()
		if len(c.Errors) > 0 && !c.Writer.Written() && c.Writer.Status() == http.StatusOK {
			c.String(http.StatusBadGateway, "rendered outside")
		}
		s.logged <- c.Writer.Status()
	}, gin.RecoveryWithWriter(io.Discard), once)
	router.POST("/", func(*gin.Context) { s.runs.Add(1) }, handler)
	s.Server = httptest.NewServer(router)
	t.Cleanup(s.Close)
	return s
}

func user(c *gin.Context) string { return c.GetString("user") }
func hijack(c *gin.Context)      { _ = takeOver(c.Writer) }

func greet(c *gin.Context) {
	body, _ := c.GetRawData()
	c.String(200, "%s %s", user(c), body)
}

func bindNoJSON(c *gin.Context) {
	c.Request.Body = io.NopCloser(strings.NewReader(""))
	_ = c.BindJSON(new(struct{}))
}

func panicInStream(c *gin.Context) {
	c.String(200, "half")
	c.Writer.Flush()
	panic("broken")
}

func TestWhatTheClientGotIsWhatIsStored(t *testing.T) {
	failure := errors.New("failure")
	fail := func(err error) gin.HandlerFunc {
		return func(c *gin.Context) { _ = c.Error(err); c.String(503, "sorry") }
	}
	for name, c := range map[string]struct {
		handler gin.HandlerFunc
		want    reply
		retry   int
	}{
		"JSON":             {func(c *gin.Context) { c.JSON(201, gin.H{"id": 7}) }, reply{status: 201, body: `{"id":7}`}, replayed},
		"nothing":          {func(*gin.Context) {}, reply{status: 200}, replayed},
		"status only":      {func(c *gin.Context) { c.Status(202) }, reply{status: 202}, replayed},
		"status changed":   {func(c *gin.Context) { c.Status(202); c.String(409, "no") }, reply{status: 409, body: "no"}, replayed},
		"abort":            {func(c *gin.Context) { c.AbortWithStatus(402) }, reply{status: 402}, replayed},
		"abort with 429":   {func(c *gin.Context) { c.AbortWithStatus(429) }, reply{status: 429}, runsAgain},
		"hijack refused":   {hijack, reply{status: 200}, replayed},
		"error":            {fail(failure), reply{status: 503, body: "sorry"}, replayed},
		"error, not done":  {fail(onceward.NotDone(failure)), reply{status: 503, body: "sorry"}, runsAgain},
		"error, in doubt":  {fail(onceward.InDoubt(failure)), reply{status: 503, body: "sorry"}, inDoubt},
		"timeout":          {fail(context.DeadlineExceeded), reply{status: 503, body: "sorry"}, inDoubt},
		"dropped call":     {fail(&url.Error{Op: "Post", Err: io.EOF}), reply{status: 503, body: "sorry"}, inDoubt},
		"answer cut short": {fail(io.ErrUnexpectedEOF), reply{status: 503, body: "sorry"}, inDoubt},
		"bind error":       {bindNoJSON, reply{status: 400}, replayed},
		"error only":       {func(c *gin.Context) { _ = c.Error(failure) }, reply{status: 502, body: "rendered outside"}, inDoubt},
		"panic":            {func(*gin.Context) { panic("broken") }, reply{status: 500}, inDoubt},
	} {
		t.Run(name, func(t *testing.T) { serve(t, c.handler).check(t, c.want, c.retry) })
	}
}

func TestStreamOutlivesItsClient(t *testing.T) {
	s := serve(t, func(c *gin.Context) {
		step := 0
		c.Stream(func(w io.Writer) bool {
			if step++; step == 2 {
				<-c.MustGet("client").(context.Context).Done()
			}
			_, err := io.WriteString(w, "x")
			return step < 5 && err == nil && c.Request.Context().Err() == nil
		})
	})
	resp, err := s.send(t.Context(), "/", "k", "ann")
	if err != nil {
		t.Fatal(err)
	}
	_ = resp.Body.Close()
	if got, want := s.post(t, "/", "k", "ann"), (reply{200, "xxxxx", true}); got != want {
		t.Errorf("got %+v, want %+v", got, want)
	}
}
