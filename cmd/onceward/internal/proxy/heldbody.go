package proxy

import (
	"crypto/tls"
	"errors"
	"io"
	"net/http"
	"net/http/httptrace"
	"net/textproto"
	"sync"
	"sync/atomic"
	"time"
)

var errBodyHeld = errors.New("the connection ended with the body held back")

// The states of a heldBody. It leaves the first only once, which decides any race
// between the end of the wait and the end of the connection.
const (
	bodyHeld int32 = iota
	bodyLeft
	bodyWithdrawn
)

// A heldBody is a request's body on one connection. The transport, which has sent the
// header by then, waits in its first Read.
type heldBody struct {
	source io.Reader
	hold   time.Duration
	state  atomic.Int32

	release  func() // ends the wait
	released chan struct{}
	closed   <-chan struct{} // of the connection; set before the first Read

	heard atomic.Bool // the upstream has sent something
	asked atomic.Bool // it has sent 100 Continue
}

func newHeldBody(source io.Reader, hold time.Duration) *heldBody {
	b := &heldBody{source: source, hold: hold, released: make(chan struct{})}
	b.release = sync.OnceFunc(func() { close(b.released) })
	return b
}

func (b *heldBody) trace() *httptrace.ClientTrace {
	return &httptrace.ClientTrace{
		GotConn: func(info httptrace.GotConnInfo) {
			conn := info.Conn
			if secure, ok := conn.(*tls.Conn); ok {
				conn = secure.NetConn()
			}
			b.closed = conn.(*upstreamConn).closed
		},
		GotFirstResponseByte: func() { b.heard.Store(true) },
		Got1xxResponse: func(status int, _ textproto.MIMEHeader) error {
			if status == http.StatusContinue {
				b.asked.Store(true)
				b.release()
			}
			return nil
		},
	}
}

func (b *heldBody) Read(p []byte) (int, error) {
	if !b.left() && !b.leave() {
		<-b.closed // on an error the transport would close the connection, and cut an answer short
		return 0, errBodyHeld
	}
	return b.source.Read(p)
}

// leave waits, and reports whether the body may go.
func (b *heldBody) leave() bool {
	select {
	case <-b.closed:
		return false
	case <-b.released:
	case <-time.After(b.hold):
	}
	return b.state.CompareAndSwap(bodyHeld, bodyLeft)
}

// Close leaves the source open for another try.
func (b *heldBody) Close() error { return nil }

// withdraw reports whether the source is unread, in which case it stays so.
func (b *heldBody) withdraw() bool { return b.state.CompareAndSwap(bodyHeld, bodyWithdrawn) }

func (b *heldBody) left() bool { return b.state.Load() == bodyLeft }

func (b *heldBody) connected() bool { return b.closed != nil }
