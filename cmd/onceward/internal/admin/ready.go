package admin

import (
	"context"
	"io"
	"net/http"
	"sync"
	"time"
)

// readyFor is how long one probe answers for all who ask. The route needs no token, and a probe is a write.
const readyFor = time.Second

// readiness is the result of the last probe.
type readiness struct {
	mu      sync.Mutex // owns the rest, and is held during a probe
	fault   string     // empty if it was ready
	expires time.Time
}

// ready leaves the upstream out: the proxy has answers to give without it.
func (s *server) ready(w http.ResponseWriter, r *http.Request) {
	select {
	case <-s.Stopping:
		http.Error(w, "stopping", http.StatusServiceUnavailable)
		return
	default:
	}
	if fault := s.fault(context.WithoutCancel(r.Context())); fault != "" {
		http.Error(w, fault, http.StatusServiceUnavailable)
		return
	}
	_, _ = io.WriteString(w, "ok\n")
}

// fault logs the cause when it changes, and keeps it from the asker: it can name hosts and paths.
func (s *server) fault(ctx context.Context) string {
	last := &s.readiness
	last.mu.Lock()
	defer last.mu.Unlock()
	if time.Now().After(last.expires) {
		fault, err := s.probe(ctx)
		if err != nil && fault != last.fault {
			s.log.WarnContext(ctx, "not ready: "+fault, "error", err)
		}
		last.fault, last.expires = fault, time.Now().Add(readyFor)
	}
	return last.fault
}

func (s *server) probe(ctx context.Context) (fault string, err error) {
	if s.Queue != nil {
		if err := s.Queue.Ready(ctx); err != nil {
			return "the journal cannot take a write", err
		}
	}
	if err := s.Guard.Ready(ctx); err != nil {
		return "the store cannot take a write", err
	}
	return "", nil
}
