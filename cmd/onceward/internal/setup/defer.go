package setup

import (
	"context"
	"strings"

	"github.com/onceward/onceward"
	"github.com/onceward/onceward/cmd/onceward/internal/deferral"
	"github.com/onceward/onceward/cmd/onceward/internal/storeurl"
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
	f.StringVar(&p.journal, "journal", "", "`FOLDER` in which deferred requests and the inbox wait (default: the SQL store, where any replica delivers them)")
	f.size(&p.maxBacklog, "max-backlog", 4<<30, "room for deferred requests and the inbox; past it they get 503")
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
	q := &a.queued
	q.Upstream, q.Name, q.Unnamed, q.TTL, q.Reruns = a.proxy.Upstream, r.name, !r.given("name"), r.keyed.ttl, r.keyed.reruns()
	for _, prefix := range r.deferred {
		if !strings.HasPrefix(prefix, "/") || strings.ContainsAny(prefix, "?*") {
			return mistake("defer", "--defer %q: want the start of a path, such as /orders", prefix)
		}
		if part, ok := r.within(prefix); ok {
			q.Prefixes = append(q.Prefixes, part)
		}
	}
	flag := "--journal"
	if a.settings.journal == "" {
		flag = "--defer"
	}
	switch {
	case a.settings.journal == "" && len(q.Prefixes) == 0:
		return nil
	case a.settings.failOpen:
		return mistake("fail-open", "%s cannot go with --fail-open: a delivery is repeated after a crash, and only the store keeps it single", flag)
	case r.keyed.expireDoubt > 0:
		return mistake("expire-doubt", "%s cannot go with --expire-doubt: it would send a request again at each expiry; --on-doubt rerun does that openly", flag)
	case r.maxBody > largestDeferred:
		return mistake("max-body", "with %s, --max-body can be 255MiB at most", flag)
	case a.settings.journal == "" && storeurl.LacksSQL(a.settings.store):
		return mistake("defer", "--defer keeps requests in the store, and this one has no SQL: "+
			"give --store a SQLite, PostgreSQL or MySQL database, or --journal a folder")
	default:
		return nil
	}
}

// newQueues opens none yet.
func (s *server) newQueues(p *Proxy, g *onceward.Guard) (_ *deferral.Set, err error) {
	c := deferral.Config{Dir: p.journal, MaxBacklog: p.maxBacklog, Router: s.route}
	if s.keys != nil {
		c.Keys, err = seal.NewRing(s.keys)
	}
	return deferral.NewSet(g, c), err
}

// prepareQueues opens those that gen needs.
func (s *server) prepareQueues(ctx context.Context, gen *generation) error {
	var routes []*deferral.Route
	defers := false
	for _, a := range gen.routes {
		routes = append(routes, &a.queued)
		defers = defers || len(a.queued.Prefixes)+len(a.queued.Inbox.Prefixes) > 0
	}
	p := gen.settings
	if p.journal != "" && p.store == "memory:" {
		s.log.WarnContext(ctx, "with memory: as the store, a crash can deliver a journaled request twice")
	}
	if p.journal != "" && !defers {
		s.log.WarnContext(ctx, "without --defer, the journal only delivers what it already holds")
	}
	return s.queues.Prepare(ctx, routes)
}
