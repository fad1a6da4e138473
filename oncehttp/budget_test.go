package oncehttp_test

import (
	"context"
	"fmt"
	"io"
	"math/rand/v2"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/onceward/onceward"
	"github.com/onceward/onceward/oncehttp"
	"github.com/onceward/onceward/store/memstore"
)

// noise returns text in which a misplaced byte shows.
func noise(seed byte, size int) string {
	b := make([]byte, size)
	_, _ = rand.NewChaCha8([32]byte{seed}).Read(b)
	return string(b)
}

func setTempDir(t *testing.T, dir string) {
	t.Setenv("TMPDIR", dir)
	t.Setenv("TMP", dir) // for Windows
}

func withoutDisk(t *testing.T) { setTempDir(t, filepath.Join(t.TempDir(), "missing")) }

func TestRequestsPastTheBudgetAreServedAndStoredOneAtATime(t *testing.T) {
	dir := t.TempDir()
	setTempDir(t, dir)
	var storing atomic.Int32
	s := &site{t: t, Store: watchedStore{memstore.New(), func(old uint64) error {
		if old != 0 {
			if n := storing.Add(1); n > 1 {
				t.Errorf("%d results are in memory at once", n)
			}
			time.Sleep(5 * time.Millisecond) // a slow store; a pass does not depend on how slow
			storing.Add(-1)
		}
		return nil
	}}}
	s.start(echoBody, oncehttp.MaxMemory(1<<20))
	var clients sync.WaitGroup
	for i := range byte(12) {
		clients.Go(func() {
			body, key := noise(i, 100<<10+int(i)*70_001), fmt.Sprint("Idempotency-Key: ", i)
			s.send("POST /", body, key).wantFresh(200, body)
			s.send("POST /", body, key).wantReplay(200, body)
			s.send("POST /", body[1:], key).wantProblem(422, "key-reused", false)
		})
	}
	clients.Wait()
	s.wantRuns(12)
	s.server.Close()
	if left, err := os.ReadDir(dir); err != nil || len(left) > 0 {
		t.Errorf("temporary files are left: %v, %v", left, err)
	}
}

func TestLargeReplaysAreReadOneAtATime(t *testing.T) {
	var reading atomic.Int32
	s := &site{t: t, Store: watchedStore{memstore.New(), func(uint64) error {
		if n := reading.Add(1); n > 1 {
			t.Errorf("%d results are read at once", n)
		}
		time.Sleep(5 * time.Millisecond) // a slow store; a pass does not depend on how slow
		reading.Add(-1)
		return nil
	}}}
	body := noise(0, 500<<10)
	s.start(answerWith(200, body), oncehttp.MaxMemory(1<<20)).post().wantFresh(200, body)
	var clients sync.WaitGroup
	for range 8 {
		clients.Go(func() { s.post().wantReplay(200, body) })
	}
	clients.Wait()
}

func TestBodyWithNoRoomGetsARetryableRefusal(t *testing.T) {
	withoutDisk(t)
	s := startSite(t, answerWith(201, "made"), oncehttp.MaxMemory(1<<20))
	s.send("POST /", noise(0, 1<<20), keyK).wantProblem(503, "overloaded", true).wantHeader("Retry-After", "1")
	s.wantRuns(0)
	for i := range 10 { // each gives its room back
		s.send("POST /", noise(0, 150<<10), fmt.Sprint("Idempotency-Key: ", i)).wantFresh(201, "made")
	}
	s.post().wantFresh(201, "made")
}

func TestTemporaryFilesAreBounded(t *testing.T) {
	s := startSite(t, answerWith(201, "made"), oncehttp.MaxMemory(32<<10))
	s.send("POST /", noise(0, 2<<20), keyK).wantProblem(503, "overloaded", true)
	s.send("POST /", noise(0, 900<<10), keyK).wantFresh(201, "made")
}

func TestStalledUploadsHoldUpNobody(t *testing.T) {
	s := startSite(t, echoBody, oncehttp.MaxMemory(1<<20))
	for i := range 8 {
		conn, err := new(net.Dialer).DialContext(t.Context(), "tcp", s.server.Listener.Addr().String())
		s.must(err)
		defer conn.Close()
		_, err = fmt.Fprintf(conn, "POST / HTTP/1.1\r\nHost: h\r\nContent-Length: %d\r\nIdempotency-Key: %d\r\n\r\n%s", 10<<20, i, noise(0, 200<<10))
		s.must(err)
	}
	for _, size := range []int{5, 1 << 20} {
		body := noise(1, size)
		s.send("POST /", body, fmt.Sprint("Idempotency-Key: size", size)).wantFresh(200, body)
	}
}

func TestResponseWithNoRoomIsKeptAndStopsNewWork(t *testing.T) {
	withoutDisk(t)
	body, written, finish := noise(0, 1<<20), make(chan struct{}), make(chan struct{})
	s := startSite(t, func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path == "/" {
			_, _ = io.WriteString(w, body)
			close(written)
			<-finish
		}
	}, oncehttp.MaxMemory(1<<20))
	var first sync.WaitGroup
	first.Go(func() { s.post().wantFresh(200, body) })
	<-written
	s.send("POST /other", "", "Idempotency-Key: other").wantProblem(503, "overloaded", true)
	close(finish)
	first.Wait()
	s.send("POST /other", "", "Idempotency-Key: other").wantFresh(200, "")

	s.post().wantProblem(503, "overloaded", true) // a replay needs room too
	setTempDir(t, t.TempDir())
	s.post().wantReplay(200, body)
	s.wantRuns(2)
}

// A slowClient takes 256 KB a second.
type slowClient struct {
	*httptest.ResponseRecorder
	got int
}

func (c *slowClient) Write(p []byte) (int, error) {
	time.Sleep(time.Duration(len(p)) * time.Second / 256_000)
	c.got += len(p)
	return len(p), nil
}

// downloadSlowly returns how much of 40 MiB arrived, what ServeHTTP panicked with, and the key's state.
func downloadSlowly(t *testing.T) (got int, broken any, state onceward.State) {
	g, err := onceward.New(memstore.New(), onceward.Logger(nil))
	if err != nil {
		t.Fatal(err)
	}
	once, err := oncehttp.Middleware(g, oncehttp.Timeout(time.Minute))
	if err != nil {
		t.Fatal(err)
	}
	client, r := &slowClient{ResponseRecorder: httptest.NewRecorder()}, httptest.NewRequest(http.MethodPost, "/", nil)
	r.Header.Set("Idempotency-Key", "k")
	func() {
		defer func() { broken = recover() }()
		once(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			part := make([]byte, 1<<20)
			for range 40 {
				if r.Context().Err() != nil {
					panic(http.ErrAbortHandler) // as ReverseProxy does
				}
				_, _ = w.Write(part)
			}
		})).ServeHTTP(client, r)
	}()
	entry, err := g.Get(context.Background(), "http", "k")
	if err != nil {
		t.Fatal(err)
	}
	return client.got, broken, entry.State
}

func TestSlowClientCausesNoDoubt(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		if got, broken, state := downloadSlowly(t); got != 40<<20 || broken != nil || state != onceward.StateDone {
			t.Errorf("the client got %d bytes (%v), and the key is %s", got, broken, state)
		}
	})
}

func TestSlowClientWithNoRoomIsCutOffBeforeItCausesDoubt(t *testing.T) {
	withoutDisk(t)
	synctest.Test(t, func(t *testing.T) {
		if got, broken, state := downloadSlowly(t); broken == nil || state != onceward.StateDone {
			t.Errorf("the client got %d bytes (%v), and the key is %s", got, broken, state)
		}
	})
}

func TestResponseOverTheLimitArrivesWholeWithNoDisk(t *testing.T) {
	withoutDisk(t)
	body := noise(0, 3<<20)
	startSite(t, answerWith(200, body), oncehttp.MaxResponse(100), oncehttp.MaxMemory(1)).post().wantFresh(200, body)
}

// A panickyWriter is outer middleware's writer, with a bug in one method.
type panickyWriter struct {
	http.ResponseWriter
	in string
}

func (w panickyWriter) Flush() { w.maybePanic("Flush") }

func (w panickyWriter) Write(p []byte) (int, error) {
	w.maybePanic("Write")
	return w.ResponseWriter.Write(p)
}

func (w panickyWriter) maybePanic(method string) {
	if w.in == method {
		panic(method)
	}
}

func TestPanicInTheClientsWriterDoesNotEndTheProcess(t *testing.T) {
	body, recovered := strings.Repeat("x", 40<<10), make(chan any, 2)
	s := &site{t: t, Outer: func(w http.ResponseWriter, r *http.Request, next http.Handler) {
		defer func() { recovered <- recover() }()
		next.ServeHTTP(panickyWriter{w, r.Header.Get("Panic-In")}, r)
	}}
	s.start(answerWith(200, body))
	s.send("POST /", "", "Idempotency-Key: other", "Panic-In: Flush").wantFresh(200, body)
	s.post("Panic-In: Write")
	if flush, write := <-recovered, <-recovered; flush != nil || write != "Write" {
		t.Errorf("recovery middleware saw %v and %v, want only the panic of Write", flush, write)
	}
	s.post().wantReplay(200, body)
}

// A stuckWriter takes nothing until its SetWriteDeadline is called, which panics.
type stuckWriter struct {
	*httptest.ResponseRecorder
	cut chan struct{}
}

func (w stuckWriter) Write([]byte) (int, error) {
	<-w.cut
	return 0, os.ErrDeadlineExceeded
}

func (w stuckWriter) SetWriteDeadline(time.Time) error {
	close(w.cut)
	panic("broken")
}

func TestPanicWhileDroppingAStalledClientDoesNotEndTheProcess(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		g, _ := onceward.New(memstore.New(), onceward.Logger(nil))
		once, _ := oncehttp.Middleware(g)
		r := httptest.NewRequest(http.MethodPost, "/", nil)
		r.Header.Set("Idempotency-Key", "k")
		once(answerWith(200, noise(0, 40<<10))).ServeHTTP(stuckWriter{httptest.NewRecorder(), make(chan struct{})}, r)
		if entry, err := g.Get(t.Context(), "http", "k"); err != nil || entry.State != onceward.StateDone {
			t.Errorf("the key is %s, %v", entry.State, err)
		}
	})
}
