package logging

import (
	"context"
	"errors"
	"log/slog"
	"net/http"
	"strings"
	"testing"

	"github.com/onceward/onceward/internal/admit"
)

func textLog(to *strings.Builder) *slog.Logger {
	return slog.New(NewHandler(slog.NewTextHandler(to, &slog.HandlerOptions{ReplaceAttr: func(_ []string, a slog.Attr) slog.Attr {
		if a.Key == slog.TimeKey || a.Key == slog.LevelKey {
			return slog.Attr{}
		}
		return a
	}})))
}

func keyed(key string, header http.Header) context.Context {
	ctx := context.WithoutCancel(WithRequest(context.Background(), "/pay", header))
	admit.ShareKey(ctx, &key)
	return ctx
}

func TestLines(t *testing.T) {
	long := strings.Repeat("é", 5000)
	for name, c := range map[string]struct {
		ctx         context.Context
		with, attrs []any
		want        string
	}{
		"no request":  {ctx: t.Context(), attrs: []any{"key", "k"}, want: "key=k"},
		"not guarded": {ctx: WithRequest(t.Context(), "/", nil), want: "route=/"},
		"both ids": {
			ctx:  keyed("k", http.Header{"Traceparent": {"00-a-b-01"}, "X-Request-Id": {"r"}}),
			want: "key=k route=/pay traceparent=00-a-b-01 request_id=r",
		},
		"its own key":     {ctx: keyed("k", nil), attrs: []any{"key", "k"}, want: "key=k route=/pay"},
		"a stored key":    {ctx: keyed("k", nil), attrs: []any{"key", "k\x1fab"}, want: `stored_key="k\x1fab" key=k route=/pay`},
		"a fixed route":   {ctx: keyed("k", nil), with: []any{"route", "/pay"}, want: "route=/pay key=k"},
		"an id like code": {ctx: keyed("k", http.Header{"X-Request-Id": {"\x1b[2J\nkey=x"}}), want: `key=k route=/pay request_id="\x1b[2J\nkey=x"`},
		"a long id":       {ctx: keyed("k", http.Header{"X-Request-Id": {"a" + long}}), want: "key=k route=/pay request_id=a" + long[:126] + "..."},
		"long values": {
			ctx: keyed("k", nil), attrs: []any{"path", long, "error", errors.New(long)},
			want: "path=" + long[:1024] + "... error=" + long[:1024] + "... key=k route=/pay",
		},
	} {
		var got strings.Builder
		textLog(&got).With(c.with...).InfoContext(c.ctx, "m", c.attrs...)
		if want := "msg=m " + c.want + "\n"; got.String() != want {
			t.Errorf("%s: got %q, want %q", name, &got, want)
		}
	}
}

func TestLineThatIsNotLoggedAllocatesNothing(t *testing.T) {
	log, ctx, errorLog := textLog(new(strings.Builder)), keyed("k", nil), new(ErrorLog)
	if n := testing.AllocsPerRun(100, func() {
		errorLog.Bind(ctx, log)
		log.DebugContext(ctx, "m")
	}); n != 0 {
		t.Errorf("%v allocations", n)
	}
}
