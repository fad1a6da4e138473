package proxy

import (
	"context"
	"io"
	"net"
	"net/http"
	"sync/atomic"
	"testing"
)

type countedConn struct {
	net.Conn
	writes *atomic.Int32
}

func (c countedConn) Write(p []byte) (int, error) {
	c.writes.Add(1)
	return c.Conn.Write(p)
}

func TestASmallGuardedRequestGoesUpstreamInOneWrite(t *testing.T) {
	var writes atomic.Int32
	pool := new(Config).newTransport()
	defer pool.CloseIdleConnections()
	pool.DialContext = func(ctx context.Context, network, address string) (net.Conn, error) {
		conn, err := dial(ctx, network, address)
		return countedConn{conn, &writes}, err
	}
	r := start(t, Config{Pool: pool}, func(w http.ResponseWriter, r *http.Request) { _, _ = io.Copy(w, r.Body) })
	got := r.do(http.MethodPost, "/orders", "tea", "Idempotency-Key", "k")
	if got.body != "tea" || writes.Load() != 1 {
		t.Errorf("the upstream got %q in %d writes, want it whole in one", got.body, writes.Load())
	}
}
