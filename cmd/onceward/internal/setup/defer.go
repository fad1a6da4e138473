package setup

import (
	"context"
	"errors"
	"strings"

	"github.com/onceward/onceward/cmd/onceward/internal/deferral"
	"github.com/onceward/onceward/internal/seal"
)

// largestDeferred leaves room for a header in a queue's largest event.
const largestDeferred = 255 << 20

// queueSettings say where deferred requests wait.
type queueSettings struct {
	journal    string
	maxBacklog int64
}

type deferSettings struct{ deferred []string }

func (p *Process) registerQueue(f flags) {
	f.StringVar(&p.journal, "journal", "", "`FOLDER` in which deferred requests wait (default: the SQL store, where any replica delivers them)")
	f.size(&p.maxBacklog, "max-backlog", 4<<30, "room for deferred requests; past it they get 503")
}

func (r *Route) registerDefer(f flags) {
	f.StringSliceVar(&r.deferred, "defer", nil, "path `PREFIX` whose keyed requests get 202 while the upstream is down, and are delivered later (repeatable)")
}

func (p *Process) checkQueue() error {
	if strings.Contains(p.journal, "://") {
		return mistake("journal", "--journal must be a local folder")
	}
	return nil
}

func (r *Route) assembleDefer(a *assembly) error {
	for _, prefix := range r.deferred {
		if !strings.HasPrefix(prefix, "/") || strings.ContainsAny(prefix, "?*") {
			return mistake("defer", "--defer %q: want the start of a path, such as /orders", prefix)
		}
	}
	flag := "--journal"
	if a.settings.journal == "" {
		flag = "--defer"
	}
	switch {
	case a.settings.journal == "" && len(r.deferred) == 0:
		return nil
	case a.settings.failOpen:
		return mistake("fail-open", "%s cannot go with --fail-open: a delivery is repeated after a crash, and only the store keeps it single", flag)
	case r.keyed.expireDoubt > 0:
		return mistake("expire-doubt", "%s cannot go with --expire-doubt: it would send a request again at each expiry; --on-doubt rerun does that openly", flag)
	case r.maxBody > largestDeferred:
		return mistake("max-body", "with %s, --max-body can be 255MiB at most", flag)
	default:
		return nil
	}
}

// openDeferrer returns nil if the proxy has no queue. With --journal alone, it only delivers what that holds.
func (gen *generation) openDeferrer(ctx context.Context, keys [][]byte) (_ *deferral.Deferrer, err error) {
	p, a := gen.settings, gen.routes[0]
	r := a.route
	if p.journal == "" && len(r.deferred) == 0 {
		return nil, nil
	}
	c := deferral.Config{
		Dir: p.journal, Name: r.name, Unnamed: !r.given("name"), MaxBacklog: p.maxBacklog,
		Prefixes: r.deferred, TTL: r.keyed.ttl, Reruns: r.keyed.reruns(), Upstream: a.proxy.Upstream,
	}
	if keys != nil {
		if c.Keys, err = seal.NewRing(keys); err != nil {
			return nil, err
		}
	}
	if p.store == "memory:" && p.journal != "" {
		a.log.WarnContext(ctx, "with memory: as the store, a crash can deliver a journaled request twice")
	}
	if len(r.deferred) == 0 {
		a.log.WarnContext(ctx, "without --defer, the journal only delivers what it already holds")
	}
	deferrer, err := deferral.Open(ctx, gen.guard, a.handler, c)
	if errors.Is(err, deferral.ErrNoSQL) {
		return nil, mistake("defer", "--defer keeps requests in the store, and this one has no SQL: "+
			"give --store a SQLite, PostgreSQL or MySQL database, or --journal a folder")
	}
	return deferrer, err
}
