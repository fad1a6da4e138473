package oncehttp

import (
	"net/http"
	"slices"
	"sync"
	"time"
)

const (
	// chunk is the most that is written to a client in one go.
	chunk = 64 << 10
	// stallTimeout is how long a client has to take a chunk before it is dropped.
	stallTimeout = 30 * time.Second
)

// A stream sends a response to the client as it is written, on a goroutine of
// its own, so that a slow client does not hold up the handler. Only a client
// that is more than window bytes behind does.
//
// The client cannot see the end before finish. A response of unknown length ends
// when ServeHTTP returns, and of one with a length, the last byte is held back.
type stream struct {
	client http.ResponseWriter
	window int64
	done   chan struct{} // closed when the goroutine has left the client alone

	mu       sync.Mutex
	changed  sync.Cond
	queue    []byte // under mu
	owed     int64  // bytes of Content-Length not yet taken from the queue, or below zero; under mu
	finished bool   // under mu
	dropped  bool   // the client is gone, or the response was aborted; under mu
}

func startStream(client http.ResponseWriter, status int, body []byte, length, window int64) *stream {
	s := &stream{client: client, window: window, done: make(chan struct{}), queue: slices.Clip(body), owed: length}
	s.changed.L = &s.mu
	client.WriteHeader(status)
	go s.pump()
	return s
}

func (s *stream) write(p []byte) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for part := range slices.Chunk(p, chunk) {
		for int64(len(s.queue)) > s.window && !s.dropped {
			s.changed.Wait()
		}
		if s.dropped {
			return
		}
		s.queue = append(s.queue, part...)
		s.changed.Broadcast()
	}
}

func (s *stream) pump() {
	defer close(s.done)
	for part, more := s.take(false); more; part, more = s.take(true) {
		if writeChunk(s.client, part, true) != nil {
			s.set(&s.dropped)
			return
		}
	}
}

// take returns the next bytes to send, and with wait set, at least one.
func (s *stream) take(wait bool) (part []byte, more bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for !s.dropped {
		n := min(len(s.queue), chunk)
		if n > 0 && int64(n) == s.owed && !s.finished {
			n--
		}
		if n > 0 || !wait {
			part, s.queue, s.owed = s.queue[:n], s.queue[n:], s.owed-int64(n)
			s.changed.Broadcast()
			return part, true
		}
		if s.finished {
			break
		}
		s.changed.Wait()
	}
	return nil, false
}

func (s *stream) set(flag *bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	*flag = true
	s.changed.Broadcast()
}

// finish sends the rest.
func (s *stream) finish() {
	s.set(&s.finished)
	<-s.done
}

// abort leaves the connection unable to write, so that recovery middleware
// cannot end the response as if it were whole.
func (s *stream) abort() {
	s.set(&s.dropped)
	cutOff(s.client)
	<-s.done
}

func cutOff(client http.ResponseWriter) {
	_ = http.NewResponseController(client).SetWriteDeadline(time.Unix(1, 0)) // not every writer has deadlines
}

// writeChunk gives up on a client that has stopped reading. It uses a timer, not
// a write deadline, which would replace the server's own.
func writeChunk(client http.ResponseWriter, p []byte, flush bool) error {
	fired := make(chan struct{})
	stalled := time.AfterFunc(stallTimeout, func() {
		cutOff(client)
		close(fired)
	})
	defer func() {
		if !stalled.Stop() {
			<-fired
		}
	}()
	_, err := client.Write(p)
	if err == nil && flush {
		_ = http.NewResponseController(client).Flush() // a broken connection fails the next write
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
