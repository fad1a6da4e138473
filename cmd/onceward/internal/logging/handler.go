package logging

import (
	"context"
	"log/slog"
	"slices"
	"strings"
)

// longestValue bounds the message and each value of a line about a request, whose path alone can have 64 KiB.
const longestValue = 1024

// NewHandler returns a handler that adds key, route, traceparent and request_id to
// each line whose context comes from [WithRequest]. It leaves the quoting to next.
func NewHandler(next slog.Handler) slog.Handler { return &handler{Handler: next} }

type handler struct {
	slog.Handler
	fixed []string // names of the attributes that are on every line already
}

func (h *handler) Handle(ctx context.Context, record slog.Record) error {
	about := requestOf(ctx)
	if about == nil {
		return h.Handler.Handle(ctx, record)
	}
	line := slog.NewRecord(record.Time, record.Level, shorten(record.Message, longestValue), record.PC)
	missing := about.attrs()
	clientKey := about.clientKey()
	for attr := range record.Attrs {
		// The Guard logs the key as it is stored, which can hold a caller or a webhook's path too.
		if attr.Key == "key" && clientKey != "" && attr.Value.String() != clientKey {
			attr.Key = "stored_key"
		}
		missing = slices.DeleteFunc(missing, func(a slog.Attr) bool { return a.Key == attr.Key })
		line.AddAttrs(bounded(attr))
	}
	for _, attr := range missing {
		if attr.Value.String() != "" && !slices.Contains(h.fixed, attr.Key) {
			line.AddAttrs(attr)
		}
	}
	return h.Handler.Handle(ctx, line)
}

func (h *handler) WithAttrs(attrs []slog.Attr) slog.Handler {
	fixed := slices.Clone(h.fixed)
	for _, attr := range attrs {
		fixed = append(fixed, attr.Key)
	}
	return &handler{h.Handler.WithAttrs(attrs), fixed}
}

func (h *handler) WithGroup(name string) slog.Handler {
	return &handler{h.Handler.WithGroup(name), h.fixed}
}

func bounded(attr slog.Attr) slog.Attr {
	if kind := attr.Value.Kind(); kind == slog.KindString || kind == slog.KindAny {
		if text := attr.Value.String(); len(text) > longestValue {
			return slog.String(attr.Key, shorten(text, longestValue))
		}
	}
	return attr
}

func shorten(text string, limit int) string {
	if len(text) <= limit {
		return text
	}
	return strings.ToValidUTF8(text[:limit], "") + "..."
}
