package setup

import (
	"context"
	"net/url"
	"reflect"
	"slices"
	"strings"
	"time"

	"github.com/onceward/onceward"
	"github.com/onceward/onceward/cmd/onceward/internal/reconcile"
	"github.com/onceward/onceward/internal/prefix"
	"github.com/onceward/onceward/oncehttp"
)

// reconcileSettings say how the upstream is asked about a key in doubt.
type reconcileSettings struct {
	reconcileURL, reconcileTokenFile string
	reconcileAfter                   time.Duration
	recordHeaders                    []string
}

func (r *Route) registerReconcile(f flags) {
	f.StringVar(&r.reconcileURL, "reconcile-url", "", "`URL`, or path on the upstream, at which to ask what became of a key in doubt")
	f.duration(&r.reconcileAfter, "reconcile-after", 5*time.Minute, "age of a key from which the answer did-not-happen is believed")
	f.StringVar(&r.reconcileTokenFile, "reconcile-token-file", "", "`FILE` with a bearer token for --reconcile-url")
	f.StringSliceVar(&r.recordHeaders, "record-header", nil, "keep the header `NAME` with each claim, and send it to --reconcile-url (repeatable)")
}

// assembleReconcile comes after the upstream's settings, and before those whose policy it sets.
func (r *Route) assembleReconcile(a *assembly) error {
	const setting = "reconcile-url"
	target, err := url.Parse(r.reconcileURL)
	switch {
	case r.reconcileURL == "":
		return nil
	case r.keyed.reruns():
		return mistake(setting, "--reconcile-url cannot go with --on-doubt rerun, which sends a request again with no question")
	case err != nil, target.User != nil:
		return mistake(setting, "--reconcile-url is not a URL, or holds credentials, which go in --reconcile-token-file")
	}
	e := &reconcile.Endpoint{URL: target, After: r.reconcileAfter, Transport: a.proxy.Transport()}
	switch upstream := a.proxy.Upstream; {
	case target.Scheme == "" && target.Host == "" && strings.HasPrefix(target.Path, "/"):
		target.Scheme, target.Host, e.Transport = upstream.Scheme, upstream.Host, a.proxy.UpstreamTransport()
		if upstream.Scheme == "unix" {
			target.Scheme, target.Host = "http", "localhost"
		}
	case (target.Scheme != "http" && target.Scheme != "https") || target.Hostname() == "":
		return mistake(setting, "--reconcile-url must be an http or https URL, or a path such as /onceward")
	case r.inheritsAnothersURL(&a.settings.Top):
		return mistake("upstream", "this route has its own upstream, but inherits a --reconcile-url whose service may say that its requests did not happen: "+
			`set reconcile-url in the route, to "" for none`)
	}
	if e.Token, err = r.reconcileToken(); err != nil {
		return err
	}
	a.use("record-header", oncehttp.RecordHeaders(r.recordHeaders...))
	a.endpoint = e
	if r.timeout == 0 || r.reconcileAfter < r.timeout {
		a.onStart(func() {
			a.log.Warn("--reconcile-after is less than --timeout: if the upstream says did-not-happen of a request that it is still running, that runs twice")
		})
	}
	return nil
}

// inheritsAnothersURL reports whether the route takes the top level's reconcile URL, and not its upstream.
func (r *Route) inheritsAnothersURL(top *Route) bool {
	return top.upstream != "" && r.upstream != top.upstream && reflect.DeepEqual(r.origins["reconcile-url"], top.origins["reconcile-url"])
}

func (r *Route) reconcileToken() (string, error) {
	const setting = "reconcile-token-file"
	if r.reconcileTokenFile == "" {
		return "", nil
	}
	text, err := readFile(setting, r.reconcileTokenFile)
	token := strings.Trim(string(text), " \t\r\n\ufeff")
	if err == nil && (token == "" || strings.ContainsFunc(token, func(r rune) bool { return r <= ' ' || r > '~' })) {
		err = mistake(setting, "--reconcile-token-file must hold one token, of printable ASCII with no spaces")
	}
	return token, err
}

// reconciled returns the setting under which the keys of a name are asked about, or none if the route asks nobody.
func (a *assembly) reconciled(name string) []oncehttp.Setting {
	if a.endpoint == nil {
		return nil
	}
	a.asksAbout = append(a.asksAbout, name)
	if !a.reconciling[name] {
		a.reconciling[name] = true
		a.background(func(ctx context.Context) { _ = a.guard.KeepReconciling(ctx, name, a.ask) }) // it ends with ctx
	}
	return []oncehttp.Setting{oncehttp.OnDoubt(onceward.Reconcile(a.ask))}
}

// ask puts the question to the route of the request that is in doubt. Routes can share a name,
// and any other route's upstream would say that it did not happen.
func (gen *generation) ask(ctx context.Context, doubted onceward.Entry) (onceward.Verdict, error) {
	r, err := oncehttp.ParseRequest(doubted)
	if err != nil {
		return onceward.Verdict{}, err
	}
	a := gen.routeOf(r)
	if a == nil || !slices.Contains(a.asksAbout, doubted.Name) {
		return onceward.Verdict{}, nil
	}
	webhook := doubted.Name != a.route.name
	return a.endpoint.Ask(ctx, doubted, reconcile.Terms{
		Webhook: webhook, StatusOnly: webhook && !a.route.webhookReplayBody && !a.route.sender.ReadsAnswers(), KeepCookies: a.route.keepCookies,
	})
}

// routeOf returns nil if the request has no route, or could have had more than one.
func (gen *generation) routeOf(r oncehttp.Request) *assembly {
	path, err := url.PathUnescape(r.Path)
	needsHost := func(a *assembly) bool {
		return a.route.host != "" && prefix.Covers(prefix.Clean(a.route.path), prefix.Clean(path))
	}
	if err != nil || (r.Host == "" && slices.ContainsFunc(gen.routes, needsHost)) {
		return nil
	}
	return gen.router.find(r.Host, path)
}
