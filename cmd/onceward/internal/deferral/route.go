package deferral

import (
	"errors"
	"fmt"
	"net/url"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/onceward/onceward/internal/admit"
	"github.com/onceward/onceward/internal/prefix"
)

// A Route is what the queues need to know of one of the proxy's.
type Route struct {
	Proxy    admit.Handler
	Upstream *url.URL
	Label    string // for the log
	// Name is the API's. Unnamed says that it is only the default, and so does not tell two APIs apart.
	Name    string
	Unnamed bool
	// Prefixes are the paths whose requests may be deferred.
	Prefixes []string
	// TTL is how long the Guard remembers a request, or zero for ever.
	TTL time.Duration
	// Reruns says that the proxy sends a request again when its key is in doubt.
	Reruns bool
	Inbox  Inbox

	watching sync.Once
	watch    *watch
}

// A Router returns the route that a request takes now, or nil if it has none.
type Router func(host, path string) *Route

func (r *Route) upstream() *watch {
	r.watching.Do(func() { r.watch = newWatch(r.Upstream) })
	return r.watch
}

func covers(prefixes []string, path string) bool {
	path = prefix.Clean(path)
	return slices.ContainsFunc(prefixes, func(p string) bool { return prefix.Covers(prefix.Clean(p), path) })
}

// ageLimit is the age past which a request is not sent, or zero for none. It keeps some
// time in hand for the claim to reach the store.
func ageLimit(ttl time.Duration) time.Duration { return ttl - min(ttl/10, time.Minute) }

var (
	errNoRoute         = errors.New("this replica has no route for it under its name")
	errNotDeferredHere = errors.New("its path is not one that this replica defers")
)

// routeOf returns the route by which a queued request is delivered.
func (d *Deferrer) routeOf(r *request) (*Route, error) {
	route := d.config.Router(r.host, r.path())
	if route == nil || !d.takes(route) {
		return nil, errNoRoute
	}
	return route, nil
}

// takes reports whether the route's requests wait in this queue.
func (d *Deferrer) takes(r *Route) bool { return !d.config.shared() || r.Name == d.config.Name }

// ageLimit is the age at which r fails, or zero if it has no route or no limit.
func (d *Deferrer) ageLimit(r *request) time.Duration {
	route, err := d.routeOf(r)
	if err != nil {
		return 0
	}
	if r.isDelivery() {
		return route.Inbox.For
	}
	return ageLimit(route.TTL)
}

// reruns reports whether r would be sent even though its key is in doubt.
func (d *Deferrer) reruns(r *request) bool {
	route, err := d.routeOf(r)
	return err == nil && route.Reruns
}

// owner stands in for the name of an API that has none, and is otherwise empty.
func (d *Deferrer) owner(r *Route) string {
	if r.Unnamed && d.config.shared() {
		return r.address()
	}
	return ""
}

func (r *Route) address() string {
	return r.Upstream.Scheme + "://" + r.Upstream.Host + r.Upstream.Opaque + strings.TrimSuffix(r.Upstream.Path, "/")
}

// served is a path that this process defers, or has deferred, and the owner of its requests.
// The past counts, so that a reload which ends the deferral or moves the upstream strands nothing.
type served struct {
	prefix, owner  string
	label, address string // of the route that defers it
	inbox          bool
}

// serve notes what the routes defer to this queue.
func (d *Deferrer) serve(routes []*Route) {
	all := slices.Clone(*d.served.Load())
	for _, r := range routes {
		for i, p := range r.queues() {
			if s := (served{prefix.Clean(p), d.owner(r), r.Label, r.address(), i >= len(r.Prefixes)}); d.takes(r) && !slices.Contains(all, s) {
				all = append(all, s)
			}
		}
	}
	d.served.Store(&all)
	d.routes.Store(new(slices.DeleteFunc(slices.Clone(routes), func(r *Route) bool { return !d.takes(r) || len(r.queues()) == 0 })))
}

// checkRoute returns an error if r has fallen to a route that never deferred its path, and that has another
// upstream than those which did. That upstream's 404 would count as the delivery.
func (d *Deferrer) checkRoute(route *Route, r *request) (err error) {
	path := prefix.Clean(r.path())
	for _, s := range *d.served.Load() {
		switch {
		case !prefix.Covers(s.prefix, path):
		case s.label == route.Label || s.address == route.address():
			return nil
		default:
			err = fmt.Errorf("it was deferred by the route %s, and the route %s, which has its path now, has another upstream and does not defer it", s.label, route.Label)
		}
	}
	return err
}

// checkOurs returns an error if r may be for another API, whose proxy was left with the same name.
func (d *Deferrer) checkOurs(r *request) error {
	if !d.config.shared() {
		return nil
	}
	path, other := prefix.Clean(r.path()), ""
	for _, s := range *d.served.Load() {
		switch {
		case !prefix.Covers(s.prefix, path):
		case s.owner == "" || r.upstream == "" || r.upstream == s.owner:
			return nil
		default:
			other = s.owner
		}
	}
	if other == "" {
		return errNotDeferredHere
	}
	return fmt.Errorf("it was accepted for %s, and this proxy is for %s; if they are one API, start it with --name %s", r.upstream, other, d.config.Name)
}
