package setup

import (
	"cmp"
	"net"
	"strconv"
	"time"

	"github.com/onceward/onceward/cmd/onceward/internal/proxy"
	"github.com/onceward/onceward/cmd/onceward/internal/storeurl"
)

type serverSettings struct {
	listen, store string
	delay, drain  time.Duration
}

func (p *Process) registerServer(f flags) {
	f.StringVar(&p.listen, "listen", "127.0.0.1:8080", "`ADDRESS` to listen on; port 0 picks a free one")
	f.StringVar(&p.store, "store", storeurl.Default, "`URL` of the store: sqlite:PATH, redis://, postgres://, mysql:// or memory:")
	f.duration(&p.delay, "shutdown-delay", 0, "how long to go on serving after SIGTERM, while not ready, before the drain")
	f.duration(&p.drain, "drain-timeout", 0, "how long a stop waits for running requests (default: as long as one can take)")
}

func (p *Process) checkServer() error {
	if !isAddress(p.listen) {
		return mistake("listen", "--listen %q: want HOST:PORT, such as 127.0.0.1:8080 or :8080", p.listen)
	}
	if err := storeurl.Check(p.store); err != nil {
		return mistake("store", "--store: %w", err)
	}
	return nil
}

func isAddress(address string) bool {
	_, port, splitErr := net.SplitHostPort(address)
	_, portErr := strconv.ParseUint(port, 10, 16)
	return splitErr == nil && portErr == nil
}

func (s *server) planStop() proxy.Stop {
	gen := s.current.Load()
	return proxy.Stop{Delay: gen.settings.delay, Drain: gen.drainLimit()}
}

// drainLimit defaults to the time in which a request can wait, claim, run and be stored.
func (gen *generation) drainLimit() time.Duration {
	var longest time.Duration
	for _, a := range gen.routes {
		r := a.route
		longest = max(longest, max(r.keyed.wait, r.webhook.wait)+cmp.Or(r.timeout, time.Minute))
	}
	return cmp.Or(gen.settings.drain, longest+2*gen.settings.storeTimeout)
}
