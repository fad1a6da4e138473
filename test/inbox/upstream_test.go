package inbox

import (
	"io"
	"net"
	"net/http"
	"sync"
	"sync/atomic"
	"testing"
)

// An upstream counts the arrivals of each event, and can stop and start at one address.
type upstream struct {
	t        *testing.T
	addr     string
	server   *http.Server // nil while it is down
	arrivals [events]atomic.Int32
	total    atomic.Int32
	// answering is locked to hold back every answer.
	answering sync.RWMutex
}

func (u *upstream) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	body, err := io.ReadAll(r.Body)
	if err != nil {
		panic(http.ErrAbortHandler)
	}
	event, found := eventIn(string(body))
	if header := r.Header.Get("Stripe-Signature"); !found || string(body) != bodyOf(event) || !verifies(header, string(body)) {
		u.t.Errorf("the upstream refused %q, signed %q", body, header)
		w.WriteHeader(http.StatusBadRequest)
		return
	}
	u.arrivals[event].Add(1)
	u.total.Add(1)
	u.answering.RLock()
	defer u.answering.RUnlock()
	w.WriteHeader(http.StatusOK)
}

func (u *upstream) start() {
	ln, err := net.Listen("tcp", u.addr)
	if err != nil {
		u.t.Fatal(err)
	}
	server := &http.Server{Handler: u}
	go func() { _ = server.Serve(ln) }()
	u.server = server
}

// stop cuts the connections too, as a crash does.
func (u *upstream) stop() {
	if u.server != nil {
		u.server.Close()
		u.server = nil
	}
}
