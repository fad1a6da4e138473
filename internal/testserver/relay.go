package testserver

import (
	"bytes"
	"context"
	"net"
	"strings"
	"sync"
	"testing"
)

// A Relay passes TCP connections on to a server, and fails as networks do. It is
// safe for concurrent use, and ends with its test.
type Relay struct {
	// Addr is where it listens.
	Addr string

	target string

	mu        sync.Mutex
	links     map[*link]struct{} // under mu
	blackHole bool               // under mu
	toDrop    int                // under mu
	dropAfter []byte             // under mu
	dropped   int                // under mu
}

// A link is one client's connection.
type link struct {
	cut     context.CancelFunc
	silent  bool   // under Relay.mu
	request []byte // the last bytes that the client sent; under Relay.mu
}

// StartRelay starts a Relay to the server at the address target.
func StartRelay(tb testing.TB, target string) *Relay {
	tb.Helper()
	listener, err := net.Listen("tcp", loopback+":0")
	check(tb, err)
	r := &Relay{Addr: listener.Addr().String(), target: target, links: map[*link]struct{}{}}
	ctx, cancel := context.WithCancel(context.Background()) // tb.Context ends before its clients are closed
	var wg sync.WaitGroup
	wg.Go(func() {
		for {
			client, err := listener.Accept()
			if err != nil {
				return
			}
			wg.Go(func() { r.serve(ctx, client) })
		}
	})
	tb.Cleanup(func() {
		_ = listener.Close()
		cancel()
		wg.Wait()
	})
	return r
}

// Via rewrites the server's URL or DSN to go through the relay.
func (r *Relay) Via(url string) string { return strings.Replace(url, r.target, r.Addr, 1) }

// Cut closes every open connection.
func (r *Relay) Cut() {
	r.mu.Lock()
	defer r.mu.Unlock()
	for l := range r.links {
		l.cut()
	}
}

// BlackHole swallows all that is sent either way, on open connections and on
// those made before Heal. They never recover, as if a firewall had forgotten them.
func (r *Relay) BlackHole() {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.blackHole = true
	for l := range r.links {
		l.silent = true
	}
}

// DropReplies loses the next n replies: the server has had the request, and the
// client's connection is cut in place of the answer.
func (r *Relay) DropReplies(n int) { r.DropRepliesTo("", n) }

// DropRepliesTo is DropReplies for short requests that hold text, such as "COMMIT".
func (r *Relay) DropRepliesTo(text string, n int) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.toDrop, r.dropAfter = n, []byte(text)
}

// Dropped returns how many replies DropReplies has lost so far.
func (r *Relay) Dropped() int {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.dropped
}

// Heal ends DropReplies, and BlackHole for new connections.
func (r *Relay) Heal() {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.blackHole, r.toDrop = false, 0
}

func (r *Relay) serve(ctx context.Context, client net.Conn) {
	ctx, cut := context.WithCancel(ctx)
	defer cut()
	l := &link{cut: cut}
	r.mu.Lock()
	r.links[l], l.silent = struct{}{}, r.blackHole
	r.mu.Unlock()

	var wg sync.WaitGroup
	if server, err := new(net.Dialer).DialContext(ctx, "tcp", r.target); err == nil {
		wg.Go(func() {
			r.pump(l, server, client, false)
			cut()
		})
		wg.Go(func() {
			r.pump(l, client, server, true)
			if !r.swallows(l) { // not even a hang-up leaves a black hole
				cut()
			}
		})
		<-ctx.Done()
		_ = server.Close()
	}
	_ = client.Close()
	wg.Wait()

	r.mu.Lock()
	defer r.mu.Unlock()
	delete(r.links, l)
}

// pump copies until either side fails or a reply is dropped.
func (r *Relay) pump(l *link, to, from net.Conn, replies bool) {
	buf := make([]byte, 32<<10)
	for {
		n, err := from.Read(buf)
		if err != nil {
			return
		}
		if r.swallows(l) {
			continue
		}
		if !replies {
			r.noteRequest(l, buf[:n])
		} else if r.drops(l) {
			return
		}
		if _, err := to.Write(buf[:n]); err != nil {
			return
		}
	}
}

func (r *Relay) swallows(l *link) bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	return l.silent
}

func (r *Relay) noteRequest(l *link, request []byte) {
	r.mu.Lock()
	defer r.mu.Unlock()
	l.request = append(l.request[:0], request...)
}

func (r *Relay) drops(l *link) bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.toDrop == 0 || !bytes.Contains(l.request, r.dropAfter) {
		return false
	}
	r.toDrop--
	r.dropped++
	return true
}
