package setup

import (
	"log/slog"

	"github.com/onceward/onceward/cmd/onceward/internal/deferral"
	"github.com/onceward/onceward/cmd/onceward/internal/proxy"
	"github.com/onceward/onceward/cmd/onceward/internal/reconcile"
	"github.com/onceward/onceward/internal/admit"
	"github.com/onceward/onceward/internal/signature"
	"github.com/onceward/onceward/oncehttp"
)

// An assembly is one route of one generation. The route's groups of settings fill it in.
type assembly struct {
	*generation
	route *Route
	log   *slog.Logger
	proxy proxy.Config
	// around are put around the proxy, the first innermost. Deferred requests are delivered through them too.
	around []func(admit.Handler) admit.Handler

	endpoint  *reconcile.Endpoint // nil without --reconcile-url
	asksAbout []string            // the names whose keys it is asked about

	verifier *signature.Verifier // nil without --sender

	sources []string // for each of proxy.Options, the setting that it comes from
	handler admit.Handler
	queued  deferral.Route // the same route, as the queues see it
}

// use adds options of the middleware. If that refuses them, the named setting gets the blame.
func (a *assembly) use(setting string, options ...oncehttp.Option) {
	for _, option := range options {
		a.proxy.Options, a.sources = append(a.proxy.Options, option), append(a.sources, setting)
	}
}

func (gen *generation) assembleRoute(r *Route) (*assembly, error) {
	a := &assembly{generation: gen, route: r, log: gen.guard.Logger()}
	if err := r.assemble(a); err != nil {
		return nil, err
	}
	a.use("", oncehttp.RequestLog(a.log), gen.memory)
	forward, err := proxy.New(gen.guard, a.proxy)
	if err != nil {
		return nil, mistake(a.blame(err), "%w", err)
	}
	a.handler = forward
	for _, wrap := range a.around {
		a.handler = wrap(a.handler)
	}
	a.handler = loggedRoute{r.label(), a.handler}
	a.queued.Proxy, a.queued.Label = a.handler, r.label()
	return a, nil
}

// blame names the setting for which proxy.New has returned err. It adds the options
// one at a time, until the middleware gives the same error.
func (a *assembly) blame(err error) string {
	for i, setting := range a.sources {
		if _, partial := oncehttp.Middleware(a.guard, a.proxy.Options[:i+1]...); partial != nil && partial.Error() == err.Error() {
			return setting
		}
	}
	return "cors-origin" // all else that it checks has been checked already
}
