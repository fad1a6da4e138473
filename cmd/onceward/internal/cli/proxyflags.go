package cli

import (
	"time"

	"github.com/spf13/cobra"

	"github.com/onceward/onceward/cmd/onceward/internal/proxy"
)

// proxyFlags is the proxy's command line.
type proxyFlags struct {
	upstream, listen, store      string
	preserveHost, trustForwarded bool
	corsOrigins                  []string
	upstreamIdle, drain          durationFlag

	lease, storeTimeout durationFlag
	failOpen            bool
	keys                [][]byte

	keyed, webhook           termFlags
	name, header             string
	named                    bool // --name was given
	scopeHeader, scopeCookie string
	methods, skip            []string
	release, webhooks        []string
	requireKey, keepCookies  bool
	maxBody, maxResponse     sizeFlag
	maxMemory                sizeFlag
	timeout, bodyTimeout     durationFlag

	credentialHeaders                    []string
	ignoreHost                           bool
	fingerprintFormat                    int
	webhookReplayBody, webhookIgnorePath bool

	journal    string
	deferred   []string
	maxBacklog sizeFlag

	admin, adminTokenFile string
	adminHosts            []string

	logFormat, logLevel choiceFlag
}

// termFlags are the settings that keyed requests and webhooks each have.
type termFlags struct {
	ttl, wait, expireDoubt durationFlag
	onDoubt                choiceFlag
}

func (f *proxyFlags) register(cmd *cobra.Command) {
	flags := cmd.Flags()
	flags.SortFlags = false
	duration := func(d *durationFlag, name string, value time.Duration, usage string) {
		d.Duration = value
		flags.Var(d, name, usage)
	}
	choice := func(c *choiceFlag, name, value, usage string, choices ...string) {
		*c = choiceFlag{value, choices}
		flags.Var(c, name, usage)
		// This fails only for a flag that does not exist.
		_ = cmd.RegisterFlagCompletionFunc(name, cobra.FixedCompletions(choices, cobra.ShellCompDirectiveNoFileComp))
	}
	f.maxBody, f.maxResponse, f.maxMemory, f.maxBacklog = 10<<20, 8<<20, 256<<20, 4<<30

	flags.StringVar(&f.upstream, "upstream", "", "`URL` of the API to guard (required)")
	flags.StringVar(&f.listen, "listen", "127.0.0.1:8080", "`ADDRESS` to listen on; port 0 picks a free one")
	flags.StringVar(&f.store, "store", defaultStore, "`URL` of the store: sqlite:PATH, redis://, postgres://, mysql:// or memory:")
	addKeyFileFlag(flags)

	duration(&f.keyed.ttl, "ttl", 24*time.Hour, "how long a response is replayed; 0 is for ever")
	duration(&f.keyed.wait, "wait", 10*time.Second, "how long a duplicate waits for a running request before it gets 409")
	duration(&f.timeout, "timeout", time.Minute, "time for the upstream to answer a guarded request in whole; 0 is no limit")
	duration(&f.lease, "lease", 30*time.Second, "how soon the keys of a dead proxy turn to doubt")
	choice(&f.keyed.onDoubt, "on-doubt", "hold", "refuse a key in doubt, or run it again", "hold", "rerun")
	duration(&f.keyed.expireDoubt, "expire-doubt", 0, "forget a key in doubt after this long, so that it can run twice (default never)")

	flags.BoolVar(&f.requireKey, "require-key", false, "answer 400 to a guarded method with no key")
	flags.StringVar(&f.header, "header", "Idempotency-Key", "`NAME` of the header that holds the key")
	flags.StringSliceVar(&f.methods, "methods", []string{"POST", "PATCH"}, "`METHODS` to guard")
	flags.StringSliceVar(&f.skip, "skip", nil, "path `PREFIX` to leave unguarded (repeatable)")
	flags.StringVar(&f.name, "name", "http", "`NAME` that keys are stored under; APIs that share a store each need one")
	flags.StringVar(&f.scopeHeader, "scope-header", "", "give each value of the header `NAME` keys of its own")
	flags.StringVar(&f.scopeCookie, "scope-cookie", "", "give each value of the cookie `NAME` keys of its own")
	flags.StringSliceVar(&f.credentialHeaders, "credential-header", nil, "also bind a key to the header `NAME` (repeatable)")
	flags.BoolVar(&f.ignoreHost, "ignore-host", false, "let a retry name another host, such as another replica's address")
	flags.IntVar(&f.fingerprintFormat, "fingerprint-format", 2, "`FORMAT` of new keys' fingerprints; 1 while the store is shared with a release that knows no other")
	flags.StringSliceVar(&f.release, "release", []string{"401", "403", "408", "425", "429", "503" + withRetryAfter},
		"`STATUSES` which say that nothing was done, or none")
	flags.BoolVar(&f.keepCookies, "keep-cookies", false, "store and replay Set-Cookie")
	flags.Var(&f.maxBody, "max-body", "largest guarded request body")
	flags.Var(&f.maxResponse, "max-response", "largest response body kept for replay, up to 14MiB")
	flags.Var(&f.maxMemory, "max-memory", "memory for the bodies and responses of all guarded requests together")
	duration(&f.bodyTimeout, "body-timeout", time.Minute, "time for a client to send a guarded body; 0 is no limit")

	flags.StringSliceVar(&f.webhooks, "webhook", nil, "guard deliveries by id: `PREFIX=SOURCE`, where SOURCE is header:NAME, json:FIELD, form:FIELD, query:NAME, or several and scope joined by + (repeatable)")
	flags.BoolVar(&f.webhookReplayBody, "webhook-replay-body", false, "replay the body of a delivery's answer too")
	flags.BoolVar(&f.webhookIgnorePath, "webhook-ignore-path", false, "run an id once for its whole prefix, not once at each path")
	duration(&f.webhook.ttl, "webhook-ttl", 30*24*time.Hour, "--ttl for webhooks")
	duration(&f.webhook.wait, "webhook-wait", 10*time.Second, "--wait for webhooks")
	choice(&f.webhook.onDoubt, "webhook-on-doubt", "rerun", "--on-doubt for webhooks", "hold", "rerun")
	duration(&f.webhook.expireDoubt, "webhook-expire-doubt", 0, "--expire-doubt for webhooks")

	flags.StringVar(&f.journal, "journal", "", "`FOLDER` in which deferred requests wait (default: the SQL store, where any replica delivers them)")
	flags.StringSliceVar(&f.deferred, "defer", nil, "path `PREFIX` whose keyed requests get 202 while the upstream is down, and are delivered later (repeatable)")
	flags.Var(&f.maxBacklog, "max-backlog", "room for deferred requests; past it they get 503")

	flags.StringVar(&f.admin, "admin", "", "`ADDRESS` for health, metrics and the console; it needs a token except on loopback")
	flags.StringVar(&f.adminTokenFile, "admin-token-file", "", "`FILE` with the token for metrics and the console (or set "+tokenVariable+")")
	flags.StringSliceVar(&f.adminHosts, "admin-host", nil, "host `NAME` by which --admin is reached (repeatable)")

	duration(&f.storeTimeout, "store-timeout", 5*time.Second, "limit of each store operation")
	flags.BoolVar(&f.failOpen, "fail-open", false, "forward unguarded while the store is down, so that a retry can run twice")

	flags.StringSliceVar(&f.corsOrigins, "cors-origin", nil, "let pages of this `ORIGIN`, or *, send keys and read the proxy's errors (repeatable)")
	flags.BoolVar(&f.preserveHost, "preserve-host", false, "send the client's Host header to the upstream")
	flags.BoolVar(&f.trustForwarded, "trust-forwarded", false, "keep inbound X-Forwarded headers; only behind a proxy that sets them")
	duration(&f.upstreamIdle, "upstream-idle", proxy.DefaultUpstreamIdle, "how long to keep an unused upstream connection; less than the upstream does")
	duration(&f.drain, "drain-timeout", 0, "how long a stop waits for running requests (default: as long as one can take)")

	choice(&f.logFormat, "log-format", "text", "format of the log on standard error", "text", "json")
	choice(&f.logLevel, "log-level", "info", "least level to log; requests are info", "debug", "info", "warn", "error")
}
