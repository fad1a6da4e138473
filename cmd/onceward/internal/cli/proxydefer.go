package cli

import (
	"context"
	"errors"
	"fmt"
	"net/url"
	"strings"

	"github.com/onceward/onceward"
	"github.com/onceward/onceward/cmd/onceward/internal/deferral"
	"github.com/onceward/onceward/internal/admit"
	"github.com/onceward/onceward/internal/seal"
)

// largestDeferred leaves room for a header in a queue's largest event.
const largestDeferred = 255 << 20

// defers reports whether the proxy has a queue. With --journal alone, it only delivers what that holds.
func (f *proxyFlags) defers() bool { return f.journal != "" || len(f.deferred) > 0 }

func (f *proxyFlags) checkDeferral() error {
	for _, prefix := range f.deferred {
		if !strings.HasPrefix(prefix, "/") || strings.ContainsAny(prefix, "?*") {
			return fmt.Errorf("--defer %q: want the start of a path, such as /orders", prefix)
		}
	}
	flag := "--journal"
	if f.journal == "" {
		flag = "--defer"
	}
	switch {
	case !f.defers():
		return nil
	case strings.Contains(f.journal, "://"):
		return errors.New("--journal must be a local folder")
	case f.failOpen:
		return fmt.Errorf("%s cannot go with --fail-open: a delivery is repeated after a crash, and only the store keeps it single", flag)
	case f.keyed.expireDoubt.Duration > 0:
		return fmt.Errorf("%s cannot go with --expire-doubt: it would send a request again at each expiry; --on-doubt rerun does that openly", flag)
	case f.maxBody > largestDeferred:
		return fmt.Errorf("with %s, --max-body can be 255MiB at most", flag)
	default:
		return nil
	}
}

func (f *proxyFlags) openDeferrer(ctx context.Context, g *onceward.Guard, proxy admit.Handler) (*deferral.Deferrer, error) {
	c := deferral.Config{
		Dir: f.journal, Name: f.name, Unnamed: !f.named, MaxBacklog: int64(f.maxBacklog),
		Prefixes: f.deferred, TTL: f.keyed.ttl.Duration, Reruns: f.keyed.onDoubt.value == "rerun",
	}
	var err error
	if c.Upstream, err = url.Parse(f.upstream); err == nil && f.keys != nil {
		c.Keys, err = seal.NewRing(f.keys)
	}
	if err != nil {
		return nil, err
	}
	if f.store == "memory:" && f.journal != "" {
		g.Logger().WarnContext(ctx, "with memory: as the store, a crash can deliver a journaled request twice")
	}
	if len(f.deferred) == 0 {
		g.Logger().WarnContext(ctx, "without --defer, the journal only delivers what it already holds")
	}
	deferrer, err := deferral.Open(ctx, g, proxy, c)
	if errors.Is(err, deferral.ErrNoSQL) {
		return nil, usageError("--defer keeps requests in the store, and this one has no SQL: " +
			"give --store a SQLite, PostgreSQL or MySQL database, or --journal a folder")
	}
	return deferrer, err
}
