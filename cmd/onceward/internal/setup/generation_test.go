package setup

import (
	"context"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"
)

func TestRoutesShareAPoolUntilAReloadDropsIt(t *testing.T) {
	states := make(chan http.ConnState, 100)
	upstream := httptest.NewUnstartedServer(http.NotFoundHandler())
	upstream.Config.ConnState = func(_ net.Conn, s http.ConnState) {
		if s == http.StateNew || s == http.StateClosed {
			states <- s
		}
	}
	upstream.Start()
	defer upstream.Close()
	text := "upstream: " + upstream.URL + "\nupstream-idle: 1h\nupstream-max-age: 1h\nroutes: [{path: /a, ttl: 1h}]\n"
	reload := func(old *generation, text string) *generation {
		gen, err := newGeneration(loaded(t, text), old.guard, old)
		if err != nil {
			t.Fatal(err)
		}
		old.release(gen)
		return gen
	}
	gen := assembled(t, up)
	for range 2 {
		gen = reload(gen, text)
		for _, a := range gen.routes {
			a.handler.ServeThrough(httptest.NewRecorder(), httptest.NewRequestWithContext(t.Context(), http.MethodGet, "/a", nil), nil)
		}
	}
	if len(states) != 1 {
		t.Fatalf("connections were opened or closed %d times", len(states))
	}
	<-states
	reload(gen, up)
	select {
	case <-states:
	case <-time.After(time.Minute):
		t.Error("the connection stayed open")
	}
}

func TestRoutesAndReloadsShareOneBudget(t *testing.T) {
	// The budget has room for a body of 1.5 MiB, on disk, and not for two.
	old := assembled(t, up+"max-memory: 64KiB\n")
	gen, err := newGeneration(loaded(t, up+"max-memory: 64KiB\nroutes: [{path: /a}]\n"), old.guard, old)
	if err != nil {
		t.Fatal(err)
	}
	post := func(a *assembly, then func()) string {
		w, r := httptest.NewRecorder(), httptest.NewRequestWithContext(t.Context(), http.MethodPost, "/a", &upload{strings.NewReader(strings.Repeat("x", 3<<19)), then})
		r.Header.Set("Idempotency-Key", "k")
		a.handler.ServeThrough(w, r, nil)
		return w.Header().Get("Onceward-Problem")
	}
	var second string
	first := post(old.routes[0], func() { second = post(gen.routes[1], func() {}) })
	if first != "upstream-unreachable" || second != "overloaded" {
		t.Errorf("the first got %q, and the second %q", first, second)
	}
}

// An upload calls atEnd once it has been read, before it says so.
type upload struct {
	text  *strings.Reader
	atEnd func()
}

func (u *upload) Read(p []byte) (int, error) {
	if u.text.Len() == 0 {
		u.atEnd()
	}
	return u.text.Read(p)
}

func TestBackgroundWorkEndsWithItsGeneration(t *testing.T) {
	gen, ended := assembled(t, up), false
	gen.background(func(ctx context.Context) {
		<-ctx.Done()
		ended = true
	})
	gen.start(t.Context())
	gen.stop()
	if !ended {
		t.Error("stop did not wait for it")
	}
}
