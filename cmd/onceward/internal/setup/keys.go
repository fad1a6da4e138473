package setup

import (
	"net/http"
	"strconv"
	"strings"
	"time"

	"github.com/onceward/onceward"
	"github.com/onceward/onceward/cmd/onceward/internal/flagtype"
	"github.com/onceward/onceward/oncehttp"
)

// withRetryAfter, after a status in --release, limits it to answers with that header.
const withRetryAfter = "+retry-after"

// keySettings say which requests are guarded, and on what terms.
type keySettings struct {
	keyed                   terms
	name, header            string
	methods, skip, release  []string
	corsOrigins             []string
	requireKey, keepCookies bool
	maxBody, maxResponse    int64
	timeout, bodyTimeout    time.Duration
}

// terms are the settings that keyed requests and webhooks each have.
type terms struct {
	ttl, wait, expireDoubt time.Duration
	onDoubt                flagtype.Choice
}

func (r *Route) registerKeys(f flags) {
	f.duration(&r.keyed.ttl, "ttl", 24*time.Hour, "how long a response is replayed; 0 is for ever")
	f.duration(&r.keyed.wait, "wait", 10*time.Second, "how long a duplicate waits for a running request before it gets 409")
	f.duration(&r.timeout, "timeout", time.Minute, "time for the upstream to answer a guarded request in whole; 0 is no limit")
	f.choice(&r.keyed.onDoubt, "on-doubt", "hold", "refuse a key in doubt, or run it again", "hold", "rerun")
	f.duration(&r.keyed.expireDoubt, "expire-doubt", 0, "forget a key in doubt after this long, so that it can run twice (default never)")

	f.BoolVar(&r.requireKey, "require-key", false, "answer 400 to a guarded method with no key")
	f.StringVar(&r.header, "header", "Idempotency-Key", "`NAME` of the header that holds the key")
	f.StringSliceVar(&r.methods, "methods", []string{"POST", "PATCH"}, "`METHODS` to guard")
	f.StringSliceVar(&r.skip, "skip", nil, "path `PREFIX` to leave unguarded (repeatable)")
	f.StringVar(&r.name, "name", "http", "`NAME` that keys are stored under; APIs that share a store each need one")
	f.StringSliceVar(&r.release, "release", []string{"401", "403", "408", "425", "429", "503" + withRetryAfter},
		"`STATUSES` which say that nothing was done, or none")
	f.BoolVar(&r.keepCookies, "keep-cookies", false, "store and replay Set-Cookie")
	f.size(&r.maxBody, "max-body", 10<<20, "largest guarded request body")
	f.size(&r.maxResponse, "max-response", 8<<20, "largest response body kept for replay, up to 14MiB")
	f.duration(&r.bodyTimeout, "body-timeout", time.Minute, "time for a client to send a guarded body; 0 is no limit")
	f.StringSliceVar(&r.corsOrigins, "cors-origin", nil, "let pages of this `ORIGIN`, or *, send keys and read the proxy's errors (repeatable)")
}

func (r *Route) assembleKeys(a *assembly) error {
	release, err := parseRelease(r.release)
	if err != nil {
		return err
	}
	a.proxy.CORSOrigins, a.proxy.KeyHeader = r.corsOrigins, r.header
	a.use("name", oncehttp.Name(r.name))
	a.use("header", oncehttp.Header(r.header))
	a.use("methods", oncehttp.Methods(r.methods...))
	a.use("skip", oncehttp.Skip(r.skip...))
	a.use("release", oncehttp.ReleaseIf(release))
	a.use("max-body", oncehttp.MaxBody(r.maxBody))
	a.use("max-response", oncehttp.MaxResponse(r.maxResponse))
	a.use("timeout", oncehttp.Timeout(r.timeout))
	a.use("body-timeout", oncehttp.BodyTimeout(r.bodyTimeout))
	for _, setting := range append(r.keyed.settings(), a.reconciled(r.name)...) {
		a.use("", setting)
	}
	if r.requireKey {
		a.use("require-key", oncehttp.RequireKey())
	}
	if r.keepCookies {
		a.use("keep-cookies", oncehttp.KeepCookies())
	}
	return nil
}

func (t *terms) reruns() bool { return t.onDoubt.Value == "rerun" }

func (t *terms) settings() []oncehttp.Setting {
	policy := onceward.Hold
	if t.reruns() {
		policy = onceward.Rerun
	}
	return []oncehttp.Setting{
		oncehttp.TTL(t.ttl), oncehttp.Wait(t.wait),
		oncehttp.OnDoubt(policy), oncehttp.ExpireDoubt(t.expireDoubt),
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
			return nil, mistake("release", "--release %q: want a status from 300 to 599, such as 429 or 503%s", spec, withRetryAfter)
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
