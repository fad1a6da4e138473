package cli

import (
	"fmt"
	"strings"

	"github.com/onceward/onceward/oncehttp"
)

func (f *proxyFlags) webhookOptions() (options []oncehttp.Option, err error) {
	settings := f.webhook.settings()
	if f.webhookReplayBody {
		settings = append(settings, oncehttp.ReplayBody())
	}
	if f.webhookIgnorePath {
		settings = append(settings, oncehttp.IgnorePath())
	}
	for _, spec := range f.webhooks {
		prefix, from, _ := strings.Cut(spec, "=")
		source, ok := parseSource(from)
		if !ok {
			return nil, fmt.Errorf("--webhook %q: want PREFIX=header:NAME or PREFIX=json:FIELD; "+
				"form:FIELD, query:NAME and scope are sources too, and + joins several", spec)
		}
		options = append(options, oncehttp.Webhook(prefix, source, settings...))
	}
	return options, nil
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
