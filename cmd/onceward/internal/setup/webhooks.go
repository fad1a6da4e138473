package setup

import (
	"slices"
	"strings"
	"time"

	"github.com/onceward/onceward/internal/admit"
	"github.com/onceward/onceward/internal/prefix"
	"github.com/onceward/onceward/oncehttp"
)

// webhookSettings say which paths take deliveries that are known by an id.
type webhookSettings struct {
	webhooks                             []string
	webhook                              terms
	webhookReplayBody, webhookIgnorePath bool
}

func (r *Route) registerWebhooks(f flags) {
	f.StringSliceVar(&r.webhooks, "webhook", nil, "guard deliveries by id: `PREFIX=SOURCE`, where SOURCE is header:NAME, json:FIELD, form:FIELD, query:NAME, or several and scope joined by + (repeatable)")
	f.BoolVar(&r.webhookReplayBody, "webhook-replay-body", false, "replay the body of a delivery's answer too")
	f.BoolVar(&r.webhookIgnorePath, "webhook-ignore-path", false, "run an id once for its whole prefix, not once at each path")
	f.duration(&r.webhook.ttl, "webhook-ttl", 30*24*time.Hour, "--ttl for webhooks")
	f.duration(&r.webhook.wait, "webhook-wait", 10*time.Second, "--wait for webhooks")
	f.choice(&r.webhook.onDoubt, "webhook-on-doubt", "rerun", "--on-doubt for webhooks", "hold", "rerun")
	f.duration(&r.webhook.expireDoubt, "webhook-expire-doubt", 0, "--expire-doubt for webhooks")
}

func (r *Route) assembleWebhooks(a *assembly) error {
	settings := r.webhook.settings()
	if r.webhookReplayBody {
		settings = append(settings, oncehttp.ReplayBody())
	}
	if r.webhookIgnorePath {
		settings = append(settings, oncehttp.IgnorePath())
	}
	if a.verifier != nil {
		settings = append(settings, admit.VerifiedBy(a.verifier).(oncehttp.Setting))
	}
	for _, spec := range r.hooks() {
		path, from, hasSource := strings.Cut(spec, "=")
		source, ok := parseSource(from)
		if !hasSource && r.hasSender() {
			source, ok = r.sender.source(), true
		}
		if !ok {
			return mistake("webhook", "--webhook %q: want PREFIX=header:NAME or PREFIX=json:FIELD; "+
				"form:FIELD, query:NAME and scope are sources too, and + joins several", spec)
		}
		own := slices.Clip(settings)
		if !r.given("webhook-on-doubt") || !r.webhook.reruns() {
			own = append(own, a.reconciled(r.name+":"+prefix.Clean(path))...)
		}
		a.use("webhook", oncehttp.Webhook(path, source, own...))
	}
	return nil
}

// parseSource reads parts that are joined by "+". A name can hold that sign too, so
// it joins only where a part follows.
func parseSource(spec string) (_ oncehttp.Source, ok bool) {
	var texts []string
	for piece := range strings.SplitSeq(spec, "+") {
		if _, isPart := parsePart(piece); isPart || texts == nil {
			texts = append(texts, piece)
		} else {
			texts[len(texts)-1] += "+" + piece
		}
	}
	parts := make([]oncehttp.Source, len(texts))
	for i, text := range texts {
		if parts[i], ok = parsePart(text); !ok {
			return oncehttp.Source{}, false
		}
	}
	return oncehttp.FromAll(parts...), true
}

var namedSources = map[string]func(name string) oncehttp.Source{
	"header": oncehttp.FromHeader, "json": oncehttp.FromJSON, "form": oncehttp.FromForm, "query": oncehttp.FromQuery,
}

func parsePart(text string) (_ oncehttp.Source, ok bool) {
	if kind, name, named := strings.Cut(text, ":"); named && namedSources[kind] != nil {
		return namedSources[kind](name), true
	}
	return oncehttp.FromScope(), text == "scope"
}
