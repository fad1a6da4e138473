package oncegin_test

import (
	"context"
	"errors"
	"io"
	"net/http"
	"strings"
	"testing"

	"github.com/gin-gonic/gin"

	"github.com/onceward/onceward"
	"github.com/onceward/onceward/contrib/internal/adaptertest"
	"github.com/onceward/onceward/contrib/oncegin"
	"github.com/onceward/onceward/oncehttp"
)

type handler = func(*gin.Context)

var adapter = adaptertest.Adapter[handler]{
	Route:       route,
	ScopeByUser: oncegin.Scope(user),
	Text:        func(body string) handler { return func(c *gin.Context) { c.String(200, "%s", body) } },
	Fail:        func(err error) handler { return func(c *gin.Context) { _ = c.Error(err); c.String(503, "sorry") } },
	Failed:      adaptertest.Reply{Status: 503, Body: "sorry"},
	Hijack:      hijack,
	Greet: func(c *gin.Context) {
		body, _ := c.GetRawData()
		c.String(200, "%s %s", user(c), body)
	},
	PanicInStream: func(c *gin.Context) {
		c.String(200, "half")
		c.Writer.Flush()
		panic("broken")
	},
	Cases: map[string]adaptertest.Case[handler]{
		"JSON":           adaptertest.Replayed(func(c *gin.Context) { c.JSON(201, gin.H{"id": 7}) }, 201, `{"id":7}`),
		"nothing":        adaptertest.Replayed(func(*gin.Context) {}, 200, ""),
		"status only":    adaptertest.Replayed(func(c *gin.Context) { c.Status(202) }, 202, ""),
		"status changed": adaptertest.Replayed(func(c *gin.Context) { c.Status(202); c.String(409, "no") }, 409, "no"),
		"abort":          adaptertest.Replayed(func(c *gin.Context) { c.AbortWithStatus(402) }, 402, ""),
		"abort with 429": adaptertest.RunsAgain(func(c *gin.Context) { c.AbortWithStatus(429) }, 429, ""),
		"hijack refused": adaptertest.Replayed(hijack, 200, ""),
		"bind error":     adaptertest.Replayed(bindNoJSON, 400, ""),
		"error only":     adaptertest.InDoubt(func(c *gin.Context) { _ = c.Error(errors.New("failure")) }, 502, "rendered outside"),
		"panic":          adaptertest.InDoubt(func(*gin.Context) { panic("broken") }, 500, ""),
	},
}

func route(g *onceward.Guard, probe *adaptertest.Probe, h handler, opts ...oncehttp.Option) (http.Handler, error) {
	once, err := oncegin.Middleware(g, opts...)
	if err != nil {
		return nil, err
	}
	gin.SetMode(gin.ReleaseMode)
	router := gin.New()
	router.Use(func(c *gin.Context) {
		c.Set("user", c.GetHeader("User"))
		c.Set("client", c.Request.Context())
		c.Next()
		if len(c.Errors) > 0 && !c.Writer.Written() && c.Writer.Status() == http.StatusOK {
			c.String(http.StatusBadGateway, "rendered outside")
		}
		probe.Logged(c.Writer.Status())
	}, gin.RecoveryWithWriter(io.Discard), once)
	router.POST("/", func(*gin.Context) { probe.Ran() }, h)
	return router, nil
}

func user(c *gin.Context) string { return c.GetString("user") }
func hijack(c *gin.Context)      { _ = adaptertest.TakeOver(c.Writer) }

func bindNoJSON(c *gin.Context) {
	c.Request.Body = io.NopCloser(strings.NewReader(""))
	_ = c.BindJSON(new(struct{}))
}

func TestAdapter(t *testing.T) { adapter.Run(t) }

func TestStreamOutlivesItsClient(t *testing.T) {
	s := adapter.Serve(t, func(c *gin.Context) {
		step := 0
		c.Stream(func(w io.Writer) bool {
			step++
			if step == 2 {
				<-c.MustGet("client").(context.Context).Done()
			}
			_, err := io.WriteString(w, "x")
			return step < 5 && err == nil && c.Request.Context().Err() == nil
		})
	})
	resp, err := s.Send("k", "ann")
	if err != nil {
		t.Fatal(err)
	}
	_ = resp.Body.Close()
	s.Expect("k", "ann", adaptertest.Reply{Status: 200, Body: "xxxxx", Replayed: true})
}
