package cli

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"strings"

	"github.com/onceward/onceward"
	"github.com/onceward/onceward/cmd/onceward/internal/deferral"
	"github.com/onceward/onceward/internal/seal"
	"github.com/onceward/onceward/journal"
)

// largestDeferred leaves room for a header in the journal's largest event.
const largestDeferred = 255 << 20

func (f *proxyFlags) checkDeferral() error {
	for _, prefix := range f.deferred {
		if !strings.HasPrefix(prefix, "/") || strings.ContainsAny(prefix, "?*") {
			return fmt.Errorf("--defer %q: want the start of a path, such as /orders", prefix)
		}
	}
	switch {
	case f.journal == "" && len(f.deferred) > 0:
		return errors.New("--defer needs --journal: the folder in which requests wait")
	case f.journal == "":
		return nil
	case strings.Contains(f.journal, "://"):
		return errors.New("--journal must be a local folder")
	case f.failOpen:
		return errors.New("--journal cannot go with --fail-open: a delivery is repeated after a crash, and only the store keeps it single")
	case f.keyed.expireDoubt.Duration > 0:
		return errors.New("--journal cannot go with --expire-doubt: it would send a request again at each expiry; --on-doubt rerun does that openly")
	case f.maxBody > largestDeferred:
		return errors.New("with --journal, --max-body can be 255MiB at most")
	default:
		return nil
	}
}

func (f *proxyFlags) openQueue(ctx context.Context, g *onceward.Guard, proxy http.Handler) (*deferral.Queue, error) {
	c := deferral.Config{
		Dir: f.journal, Prefixes: f.deferred, TTL: f.keyed.ttl.Duration, Reruns: f.keyed.onDoubt.value == "rerun",
		Options: []journal.Option{journal.MaxBacklog(int64(f.maxBacklog))},
	}
	var err error
	if c.Upstream, err = url.Parse(f.upstream); err == nil && f.keys != nil {
		c.Keys, err = seal.NewRing(f.keys)
	}
	if err != nil {
		return nil, err
	}
	if f.store == "memory:" {
		g.Logger().WarnContext(ctx, "with memory: as the store, a crash can deliver a journaled request twice")
	}
	if len(f.deferred) == 0 {
		g.Logger().WarnContext(ctx, "without --defer, the journal only delivers what it already holds")
	}
	return deferral.Open(ctx, g, proxy, c)
}
