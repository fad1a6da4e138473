package releases

import (
	"crypto/rand"
	"net/http"
	"slices"

	"github.com/onceward/onceward/test/harness"
)

// A shape is one sort of request.
type shape struct {
	name, path string
	// header holds names and values in turn.
	header []string
	// variant, if set, replaces header in a retry that may be refused, and must not run.
	variant []string
	webhook bool
	// resolved shapes also go through "keys resolve", which costs a process each time.
	resolved bool
}

// A setup is the flags that both programs get, and the requests to send them.
type setup struct {
	flags  []string
	shapes []shape
}

var unscoped = setup{shapes: []shape{
	{name: "anonymous", path: "/orders", variant: []string{"Authorization", "Bearer a"}, resolved: true},
	{name: "query", path: "/orders/a%2Fb?gift=1&to=ann"},
	{name: "authorization", path: "/orders", header: []string{"Authorization", "Bearer a"}, variant: []string{"Authorization", "Bearer b"}},
	{name: "api key", path: "/orders", header: []string{"X-Api-Key", "a"}},
	{name: "cookie", path: "/orders", header: []string{"Cookie", "session=a; theme=dark"}, variant: []string{"Cookie", "session=b"}},
	{name: "authorization and cookie", path: "/orders", header: []string{"Authorization", "Bearer a", "Cookie", "session=a"}},
	{name: "auth token", path: "/orders", header: []string{"X-Auth-Token", "a"}, variant: []string{"X-Auth-Token", "b"}, resolved: true},
	{name: "auth token and cookie", path: "/orders", header: []string{"X-Auth-Token", "a", "Cookie", "session=a"}},
	{
		name: "stripe account", path: "/orders",
		header:  []string{"Authorization", "Bearer a", "Stripe-Account", "acct_a"},
		variant: []string{"Authorization", "Bearer a", "Stripe-Account", "acct_b"},
	},
	{name: "host with no port", path: "/orders", header: []string{"Host", "api.test"}, variant: []string{"Host", "api.test:443"}},
	{name: "host with port 443", path: "/orders", header: []string{"Host", "api.test:443"}, variant: []string{"Host", "api.test"}},
	{name: "host with port 80", path: "/orders", header: []string{"Host", "API.test:80"}, variant: []string{"Host", "api.test"}},
	{name: "host with port 8443", path: "/orders", header: []string{"Host", "api.test:8443"}},
}}

var scoped = setup{flags: []string{"--scope-header", "X-Tenant"}, shapes: []shape{
	{name: "scoped", path: "/orders", header: []string{"X-Tenant", "a"}, variant: []string{"X-Tenant", "a", "X-Auth-Token", "b"}, resolved: true},
	{name: "scoped with credentials", path: "/orders", header: []string{"X-Tenant", "a", "Authorization", "Bearer a", "X-Auth-Token", "a"}},
	{name: "scoped with port 443", path: "/orders", header: []string{"X-Tenant", "a", "Host", "api.test:443"}},
	{name: "scope left out", path: "/orders", header: []string{"X-Auth-Token", "a"}},
}}

var webhooks = setup{flags: []string{"--webhook", "/hooks=header:Delivery", "--webhook", "/events=json:id"}, shapes: []shape{
	{name: "webhook at the prefix", path: "/hooks", webhook: true, resolved: true},
	{name: "webhook at the prefix with a slash", path: "/hooks/", webhook: true},
	{name: "webhook at a sub-path", path: "/hooks/ci", webhook: true, resolved: true},
	{name: "webhook with its id in JSON", path: "/events/billing?v=2", webhook: true},
}}

// A request is a shape with a key of its own.
type request struct {
	shape
	key string
}

func (s shape) request() request { return request{s, rand.Text()} }

func (r request) send(to *harness.Proxy, more ...string) harness.Answer {
	keyHeader := "Idempotency-Key"
	if r.webhook {
		keyHeader = "Delivery"
	}
	header := slices.Concat([]string{keyHeader, r.key, "Content-Type", "application/json"}, r.header, more)
	return to.Send(http.MethodPost, r.path, `{"id": "`+r.key+`", "item": "tea"}`, header...)
}
