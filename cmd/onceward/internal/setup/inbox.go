package setup

import (
	"slices"
	"strings"
	"time"

	"github.com/onceward/onceward/cmd/onceward/internal/deferral"
	"github.com/onceward/onceward/cmd/onceward/internal/storeurl"
)

// inboxSettings say whether a route's webhook deliveries are kept, and sent on later.
type inboxSettings struct {
	inbox    bool
	inboxFor time.Duration
}

func (r *Route) registerInbox(f flags) {
	f.BoolVar(&r.inbox, "inbox", false, "keep each webhook delivery, answer it 200 at once, and deliver it until the upstream answers 2xx")
	f.duration(&r.inboxFor, "inbox-for", 72*time.Hour, "how long the inbox tries a delivery before it keeps it as failed")
}

// hookPaths returns the parts of the route that are webhooks.
func (r *Route) hookPaths() (paths []string) {
	for _, spec := range r.hooks() {
		path, _, _ := strings.Cut(spec, "=")
		if part, ok := r.within(path); ok {
			paths = append(paths, part)
		}
	}
	return paths
}

func (r *Route) assembleInbox(a *assembly) error {
	// A route with no inbox still delivers what was kept before a reload.
	inbox := deferral.Inbox{For: r.inboxFor, TTL: r.webhook.ttl}
	if r.inbox {
		inbox.Prefixes = r.hookPaths()
	}
	a.queued.Inbox = inbox
	hasHooks := func(other *Route) bool { return len(other.hookPaths()) > 0 }
	switch p := a.settings; {
	case !r.inbox:
		return nil
	case !hasHooks(r) && p.Top.inbox && slices.ContainsFunc(p.routesInForce(), hasHooks): // it is meant for those
		return nil
	case !hasHooks(r):
		return mistake("inbox", "--inbox keeps the deliveries of webhooks, and there are none: give --sender or --webhook")
	case inbox.For <= 0:
		return mistake("inbox-for", "--inbox-for must be above zero")
	case inbox.TTL > 0 && inbox.For >= inbox.TTL:
		return mistake("inbox-for", "--inbox-for, which is %s, must be less than --webhook-ttl, after which an id is forgotten", inbox.For)
	case p.failOpen:
		return mistake("fail-open", "--inbox cannot go with --fail-open: a delivery is repeated after a crash, and only the store keeps it single")
	case r.webhook.expireDoubt > 0:
		return mistake("webhook-expire-doubt", "--inbox cannot go with --webhook-expire-doubt: choose --webhook-on-doubt rerun or hold")
	case r.webhookReplayBody:
		return mistake("webhook-replay-body", "--inbox cannot go with --webhook-replay-body: it answers before the upstream does, and with no body")
	case r.maxBody > largestDeferred:
		return mistake("max-body", "with --inbox, --max-body can be 255MiB at most")
	case p.journal == "" && storeurl.LacksSQL(p.store):
		return mistake("inbox", "--inbox keeps deliveries in the store, and this one has no SQL: "+
			"give --store a SQLite, PostgreSQL or MySQL database, or --journal a folder")
	}
	if !r.hasSender() {
		a.onStart(func() {
			a.log.Warn("--inbox has no --sender, so no signature is checked, and anyone who can reach it can fill it", "route", r.label())
		})
	}
	return nil
}
