package oncehttp

import (
	"fmt"
	"net/http"
	"slices"
	"sync"
	"time"

	"github.com/onceward/onceward/oncehttp/internal/spool"
)

const (
	// chunk is the most that is written to a client in one go.
	chunk = 64 << 10
	// stallTimeout is how long a client has to take a chunk before it is dropped.
	stallTimeout = 30 * time.Second
)

// A stream sends a response to the client as it is written, on a goroutine of
// its own, so that a slow client does not hold up the handler. Only one that is
// further behind than a spool has room for does.
//
// The client cannot see the end before finish. A response of unknown length ends
// when ServeHTTP returns, and of one with a length, the last byte is held back.
type stream struct {
	client http.ResponseWriter
	body   *spool.Spool
	// patience is when the handler stops waiting for the client, or zero for never.
	patience time.Time
	done     chan struct{} // closed when the goroutine has left the client alone
	part     []byte        // the goroutine's buffer

	mu       sync.Mutex
	changed  sync.Cond
	taken    int64 // bytes of body; under mu
	owed     int64 // bytes of Content-Length not yet taken, or below zero; under mu
	finished bool  // under mu
	dropped  bool  // nothing more goes to the client; under mu
	failure  any   // what finish panics with, if the client is dropped and may not know; under mu
}

// startStream takes the handler's deadline, or zero.
func startStream(client http.ResponseWriter, status int, body *spool.Spool, length int64, deadline time.Time) *stream {
	s := &stream{client: client, body: body, done: make(chan struct{}), owed: length}
	if !deadline.IsZero() {
		s.patience = deadline.Add(-time.Until(deadline) / 4)
	}
	s.changed.L = &s.mu
	client.WriteHeader(status)
	go s.pump()
	return s
}

// wake says that the body has grown.
func (s *stream) wake() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.changed.Broadcast()
}

// relay adds to a body that is too large to store, and so is kept only until sent.
func (s *stream) relay(p []byte) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for part := range slices.Chunk(p, spool.Allowance) {
		for !s.offer(part) {
			s.awaitClient()
		}
		s.changed.Broadcast()
	}
}

// offer reports false if there is no room for part. An empty spool always has it.
func (s *stream) offer(part []byte) bool {
	if s.dropped || s.taken == s.body.Len() {
		s.body.Reset()
		s.taken = 0
	}
	if s.dropped {
		return true
	}
	if s.body.Len() > s.body.Space.Disk.Size()/8 { // one client may not use up everyone's disk
		return false
	}
	_, err := s.body.Write(part)
	return err == nil
}

// awaitClient waits until the client has caught up. It gives up on the client
// while the handler still has time to finish, which keeps the key out of doubt.
func (s *stream) awaitClient() {
	if !s.patience.IsZero() {
		defer time.AfterFunc(time.Until(s.patience), s.wake).Stop()
	}
	for !s.dropped && s.taken < s.body.Len() {
		if !s.patience.IsZero() && !time.Now().Before(s.patience) {
			s.dropped, s.failure = true, http.ErrAbortHandler
			return
		}
		s.changed.Wait()
	}
}

func (s *stream) pump() {
	defer close(s.done)
	defer func() { s.drop(recover()) }() // the client's writer is the user's code
	for part, more := s.take(false); more; part, more = s.take(true) {
		if writeChunk(s.client, part, true) != nil {
			return
		}
	}
}

// take returns the next bytes to send, and with wait set, at least one.
func (s *stream) take(wait bool) (part []byte, more bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for !s.dropped {
		n := min(s.body.Len()-s.taken, chunk)
		if n > 0 && n == s.owed && !s.finished {
			n--
		}
		if n > 0 || !wait {
			s.part = slices.Grow(s.part[:0], int(n))[:n]
			if _, err := s.body.ReadAt(s.part, s.taken); err != nil {
				s.failure = fmt.Errorf("oncehttp: reading a response from its temporary file: %w", err)
				break
			}
			s.taken, s.owed = s.taken+n, s.owed-n
			s.changed.Broadcast()
			return s.part, true
		}
		if s.finished {
			break
		}
		s.changed.Wait()
	}
	return nil, false
}

func (s *stream) drop(failure any) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.dropped = true
	if failure != nil {
		s.failure = failure
	}
	s.changed.Broadcast()
}

// finish sends the rest. A panic of the client's writer comes out here, on the
// request's own goroutine, where the server or recovery middleware expects it.
func (s *stream) finish() {
	s.mu.Lock()
	s.finished = true
	s.changed.Broadcast()
	s.mu.Unlock()
	<-s.done
	if s.failure != nil {
		cutOff(s.client)
		panic(s.failure)
	}
}

// ended reports whether the goroutine has left the client alone.
func (s *stream) ended() bool {
	select {
	case <-s.done:
		return true
	default:
		return false
	}
}

// abort leaves the connection unable to write, so that recovery middleware
// cannot end the response as if it were whole.
func (s *stream) abort() {
	s.drop(nil)
	cutOff(s.client)
	<-s.done
}

// A writer need not have deadlines or flushing, and some say so with a panic, as
// Echo's does. So these two ignore both an error and a panic.

func cutOff(client http.ResponseWriter) {
	defer func() { _ = recover() }()
	_ = http.NewResponseController(client).SetWriteDeadline(time.Unix(1, 0))
}

func tryFlush(client http.ResponseWriter) {
	defer func() { _ = recover() }()
	_ = http.NewResponseController(client).Flush() // a broken connection fails the next write
}

// writeChunk gives up on a client that has stopped reading. It uses a timer, not
// a write deadline, which would replace the server's own.
func writeChunk(client http.ResponseWriter, p []byte, flush bool) error {
	fired := make(chan struct{})
	stalled := time.AfterFunc(stallTimeout, func() {
		defer close(fired)
		cutOff(client)
	})
	defer func() {
		if !stalled.Stop() {
			<-fired
		}
	}()
	_, err := client.Write(p)
	if err == nil && flush {
		tryFlush(client)
	}
	return err
}

// patientWriter writes a body of any size with writeChunk.
type patientWriter struct{ client http.ResponseWriter }

func (w patientWriter) Write(p []byte) (n int, err error) {
	for part := range slices.Chunk(p, chunk) {
		if err := writeChunk(w.client, part, false); err != nil {
			return n, err
		}
		n += len(part)
	}
	return n, nil
}
