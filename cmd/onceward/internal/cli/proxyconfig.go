package cli

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/onceward/onceward"
	"github.com/onceward/onceward/cmd/onceward/internal/proxy"
	"github.com/onceward/onceward/oncehttp"
)

// withRetryAfter, after a status in --release, limits it to answers with that header.
const withRetryAfter = "+retry-after"

// build makes the proxy that the flags describe.
func (f *proxyFlags) build(store onceward.Store, log *slog.Logger, more ...onceward.Option) (*onceward.Guard, *proxy.Proxy, error) {
	if err := f.check(); err != nil {
		return nil, nil, err
	}
	upstream, err := url.Parse(f.upstream)
	if err != nil { // it quotes the URL, and so any password
		return nil, nil, errors.New("--upstream is not a URL such as http://127.0.0.1:3000")
	}
	options, err := f.httpOptions(log)
	if err != nil {
		return nil, nil, err
	}
	guardOptions := []onceward.Option{
		onceward.Logger(log), onceward.Lease(f.lease.Duration), onceward.StoreTimeout(f.storeTimeout.Duration),
	}
	if f.failOpen {
		guardOptions = append(guardOptions, onceward.FailOpen())
	}
	g, err := onceward.New(store, slices.Concat(guardOptions, encryption(f.keys), more)...)
	if err != nil {
		return nil, nil, err
	}
	handler, err := proxy.New(g, proxy.Config{
		Upstream: upstream, Options: options, CORSOrigins: f.corsOrigins, KeyHeader: f.header,
		PreserveHost: f.preserveHost, TrustForwarded: f.trustForwarded, UpstreamIdle: f.upstreamIdle.Duration,
	})
	return g, handler, err
}

// check finds the mistakes that the Guard and the middleware cannot.
func (f *proxyFlags) check() error {
	// Headers and cookies have one rule for their names.
	scope := http.Cookie{Name: cmp.Or(f.scopeHeader, f.scopeCookie)} //nolint:gosec // never sent
	switch {
	case f.upstream == "":
		return errors.New("--upstream is required: the URL of the API to guard, such as http://127.0.0.1:3000")
	case !isAddress(f.listen):
		return fmt.Errorf("--listen %q: want HOST:PORT, such as 127.0.0.1:8080 or :8080", f.listen)
	case f.scopeHeader != "" && f.scopeCookie != "":
		return errors.New("give --scope-header or --scope-cookie, not both")
	case scope.Name != "" && scope.Valid() != nil:
		return fmt.Errorf("the scope %q is not the name of a header or a cookie", scope.Name)
	case f.upstreamIdle.Duration == 0:
		return errors.New("--upstream-idle must be above zero")
	}
	return cmp.Or(f.checkDeferral(), f.checkAdmin())
}

func isAddress(address string) bool {
	_, port, splitErr := net.SplitHostPort(address)
	_, portErr := strconv.ParseUint(port, 10, 16)
	return splitErr == nil && portErr == nil
}

func (f *proxyFlags) httpOptions(log *slog.Logger) ([]oncehttp.Option, error) {
	release, err := parseRelease(f.release)
	if err != nil {
		return nil, err
	}
	options := []oncehttp.Option{
		oncehttp.Name(f.name), oncehttp.Header(f.header), oncehttp.Methods(f.methods...), oncehttp.Skip(f.skip...),
		oncehttp.ReleaseIf(release), oncehttp.RequestLog(log),
		oncehttp.MaxBody(int64(f.maxBody)), oncehttp.MaxResponse(int64(f.maxResponse)), oncehttp.MaxMemory(int64(f.maxMemory)),
		oncehttp.Timeout(f.timeout.Duration), oncehttp.BodyTimeout(f.bodyTimeout.Duration),
	}
	for _, setting := range f.keyed.settings() {
		options = append(options, setting)
	}
	if f.requireKey {
		options = append(options, oncehttp.RequireKey())
	}
	if f.keepCookies {
		options = append(options, oncehttp.KeepCookies())
	}
	webhooks, err := f.webhookOptions()
	return slices.Concat(options, f.callerOptions(), webhooks), err
}

func (t *termFlags) settings() []oncehttp.Setting {
	policy := onceward.Hold
	if t.onDoubt.value == "rerun" {
		policy = onceward.Rerun
	}
	return []oncehttp.Setting{
		oncehttp.TTL(t.ttl.Duration), oncehttp.Wait(t.wait.Duration),
		oncehttp.OnDoubt(policy), oncehttp.ExpireDoubt(t.expireDoubt.Duration),
	}
}

func parseRelease(specs []string) (func(int, http.Header) bool, error) {
	if len(specs) == 1 && specs[0] == "none" {
		specs = nil
	}
	always, ifRetryAfter := map[int]bool{}, map[int]bool{}
	for _, spec := range specs {
		code, conditional := strings.CutSuffix(spec, withRetryAfter)
		switch status, err := strconv.Atoi(code); {
		case err != nil || status < 300 || status > 599:
			return nil, fmt.Errorf("--release %q: want a status from 300 to 599, such as 429 or 503%s", spec, withRetryAfter)
		case conditional:
			ifRetryAfter[status] = true
		default:
			always[status] = true
		}
	}
	return func(status int, h http.Header) bool {
		return always[status] || (ifRetryAfter[status] && h.Get("Retry-After") != "")
	}, nil
}

// drainLimit defaults to the time in which a request can wait, claim, run and be
// stored.
func (f *proxyFlags) drainLimit() time.Duration {
	wait := max(f.keyed.wait.Duration, f.webhook.wait.Duration)
	return cmp.Or(f.drain.Duration, wait+cmp.Or(f.timeout.Duration, time.Minute)+2*f.storeTimeout.Duration)
}

func (f *proxyFlags) logger(w io.Writer) *slog.Logger {
	var level slog.Level
	_ = level.UnmarshalText([]byte(f.logLevel.value)) // each choice is a level
	options := &slog.HandlerOptions{Level: level}
	if f.logFormat.value == "json" {
		return slog.New(slog.NewJSONHandler(w, options))
	}
	return slog.New(slog.NewTextHandler(w, options))
}
