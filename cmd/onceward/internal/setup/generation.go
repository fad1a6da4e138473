package setup

import (
	"cmp"
	"context"
	"crypto/tls"
	"net"
	"slices"
	"sync"

	"github.com/onceward/onceward"
	"github.com/onceward/onceward/cmd/onceward/internal/admin"
	"github.com/onceward/onceward/internal/admit"
	"github.com/onceward/onceward/oncehttp"
)

// A generation is what one reading of the settings makes. A reload replaces it whole.
// One that is only made as a check is never started.
type generation struct {
	settings *Proxy
	guard    *onceward.Guard
	routes   []*assembly
	router   router
	memory   oncehttp.Option // the one budget of all routes, in all generations

	adminAddress *net.TCPAddr // nil without --admin
	access       admin.Access
	tls          *tls.Config // nil without --tls-cert

	shared, inherited map[any]*resource // its own, and while it is assembled, those of the one before

	reconciling map[string]bool // the names that have a task to clear their doubt

	starters []func()
	tasks    []func(context.Context)
	endTasks context.CancelFunc
	running  sync.WaitGroup
}

// newGeneration takes an old one that is nil, except at a reload.
func newGeneration(p *Proxy, g *onceward.Guard, old *generation) (*generation, error) {
	gen := &generation{settings: p, guard: g, router: router{routes: map[match]*assembly{}}, shared: map[any]*resource{}, reconciling: map[string]bool{}}
	if old != nil {
		gen.inherited, gen.memory = old.shared, old.memory
	} else {
		gen.memory = admit.SharedMemory(p.maxMemory).(oncehttp.Option)
	}
	err := gen.assemble()
	gen.inherited = nil
	if err != nil {
		gen.release(old)
		return nil, err
	}
	return gen, nil
}

func (gen *generation) assemble() error {
	p := gen.settings
	for _, r := range p.routesInForce() {
		a, err := gen.assembleRoute(r)
		if err != nil {
			return r.locate(err)
		}
		gen.routes = append(gen.routes, a)
		gen.router.add(a)
	}
	if err := gen.checkHosts(); err != nil {
		return err
	}
	return p.Top.locate(p.assemble(gen))
}

// routesInForce has the top level as the default route, unless it has no upstream or a route takes its place.
func (p *Proxy) routesInForce() []*Route {
	isDefault := func(r *Route) bool { return r.match == match{path: "/"} }
	if len(p.Routes) > 0 && (p.Top.upstream == "" || slices.ContainsFunc(p.Routes, isDefault)) {
		return p.Routes
	}
	return append([]*Route{&p.Top}, p.Routes...)
}

// onStart has fn called as the generation goes into service. It is the place for a warning.
func (gen *generation) onStart(fn func()) { gen.starters = append(gen.starters, fn) }

// background has task run from when the generation goes into service. Its context
// ends at the next reload, or when the proxy stops, and it must then return.
func (gen *generation) background(task func(context.Context)) { gen.tasks = append(gen.tasks, task) }

func (gen *generation) start(ctx context.Context) {
	for _, fn := range gen.starters {
		fn()
	}
	ctx, gen.endTasks = context.WithCancel(ctx)
	for _, task := range gen.tasks {
		gen.running.Go(func() { task(ctx) })
	}
}

func (gen *generation) stop() {
	gen.endTasks()
	gen.running.Wait()
}

// A resource is something that routes share, such as a pool of connections.
type resource struct {
	value any
	close func() // or nil
}

// share returns the one value that all routes have for key, and calls open if there is
// none. It lasts across reloads, so a key must hold all that the value depends on: the
// contents of a file, and not its path. Once no route has the key, the function that
// open returned is called, unless nil. Requests that use the value may still be running.
func share[K comparable, V any](gen *generation, key K, open func() (V, func(), error)) (V, error) {
	r := cmp.Or(gen.shared[key], gen.inherited[key])
	if r == nil {
		value, closeValue, err := open()
		if err != nil {
			return value, err
		}
		r = &resource{value, closeValue}
	}
	gen.shared[key] = r
	return r.value.(V), nil
}

// release closes the resources that heir, which may be nil, does not share.
func (gen *generation) release(heir *generation) {
	for key, r := range gen.shared {
		if r.close != nil && (heir == nil || heir.shared[key] != r) {
			r.close()
		}
	}
}
