package oncehttp

import (
	"cmp"
	"fmt"
	"net/http"
	"strings"
	"time"

	"github.com/onceward/onceward"
	"github.com/onceward/onceward/internal/admit"
	"github.com/onceward/onceward/internal/prefix"
	"github.com/onceward/onceward/internal/problem"
	"github.com/onceward/onceward/internal/signature"
)

// Webhook guards deliveries under a path prefix by their id, for senders that can
// send one twice. An id runs once at each path, whatever the body. The
// keys are stored under the middleware's name, a colon and the prefix. Only a 2xx
// is kept, and it is replayed with no body. A delivery with no id passes through
// and is logged.
//
// Unless the id is [FromSender], the handler must check the sender's signature
// before it answers 2xx, or anyone can use up an id.
func Webhook(prefix string, id Source, settings ...Setting) Option {
	hook := webhook{
		prefix: prefix,
		source: id,
		terms:  terms{ttl: 30 * 24 * time.Hour, wait: defaultWait, policy: onceward.Rerun},
	}
	for _, set := range settings {
		set(&hook.terms)
	}
	return option(func(c *config) { c.webhooks = append(c.webhooks, hook) })
}

// webhookTerms are the settings that only a webhook has.
type webhookTerms struct {
	replayBody, ignorePath bool
	publicURL              string
	verifier               *signature.Verifier // nil if there is no sender
}

// ReplayBody makes a [Webhook] replay the headers and the body of its answer too,
// for senders that read them, as Adyen does "[accepted]" and Twilio TwiML. Anyone
// who knows a delivery's id can then read that answer.
func ReplayBody() Setting { return func(t *terms) { t.replayBody = true } }

// IgnorePath makes a [Webhook] run an id once for its whole prefix, and not once at
// each path. It is for a path that can differ between the tries of one delivery.
func IgnorePath() Setting { return func(t *terms) { t.ignorePath = true } }

type webhook struct {
	terms
	prefix string
	source Source
}

func (h *webhook) name(middleware string) string { return middleware + ":" + prefix.Clean(h.prefix) }

func (c *config) checkWebhooks() error {
	seen := map[string]bool{}
	for i := range c.webhooks {
		h := &c.webhooks[i]
		name := h.name(c.name)
		switch {
		case !strings.HasPrefix(h.prefix, "/"):
			return fmt.Errorf("the webhook prefix %q must start with /", h.prefix)
		case len(name) > onceward.MaxName:
			return fmt.Errorf("the webhook prefix %q and the name are over %d bytes together", h.prefix, onceward.MaxName)
		case seen[name]:
			return fmt.Errorf("the webhook prefix %q is given twice", h.prefix)
		}
		if err := cmp.Or(h.source.check(c.scope.Of != nil), h.prepareVerifier()); err != nil {
			return fmt.Errorf("webhook %s: %w", h.prefix, err)
		}
		seen[name] = true
	}
	return nil
}

func (x *exchange) serveWebhook(gate admit.Gate) {
	if x.route.source.hasScope() && !x.findCaller(nil) {
		return
	}
	if !x.readBody() || !x.verify() {
		return
	}
	x.noteSender()
	inbox := x.inboxOf(gate)
	var err error
	x.clientKey, err = x.deliveryID()
	switch {
	case err != nil:
		x.refuse(problem.KeyInvalid(err.Error()))
	case x.r.Method == http.MethodGet: // Twilio's; clients and proxies repeat a GET freely
		x.result.Outcome = admit.Unguarded
		x.next.ServeHTTP(x.w, x.request(x.r.Context()))
	case inbox != nil:
		x.receive(inbox)
	case x.clientKey == "":
		x.result.Outcome = admit.Unguarded
		x.guard.Logger().WarnContext(x.r.Context(), "oncehttp: a webhook delivery has no id, and runs unguarded",
			"name", x.route.name, "path", x.r.URL.Path)
		x.next.ServeHTTP(x.w, x.request(x.r.Context()))
	default:
		x.serve(x.clientKey, nil)
	}
}
