package setup

import (
	"io"
	"log/slog"
	"net/http"

	"github.com/onceward/onceward/cmd/onceward/internal/flagtype"
	"github.com/onceward/onceward/cmd/onceward/internal/logging"
	"github.com/onceward/onceward/internal/admit"
)

type logSettings struct{ logFormat, logLevel flagtype.Choice }

func (p *logSettings) registerLog(f flags) {
	f.choice(&p.logFormat, "log-format", "text", "format of the log on standard error", "text", "json")
	f.choice(&p.logLevel, "log-level", "info", "least level to log; requests are info", "debug", "info", "warn", "error")
}

func (p *logSettings) logger(w io.Writer) *slog.Logger {
	var level slog.Level
	_ = level.UnmarshalText([]byte(p.logLevel.Value)) // each choice is a level
	options := &slog.HandlerOptions{Level: level}
	if p.logFormat.Value == "json" {
		return slog.New(logging.NewHandler(slog.NewJSONHandler(w, options)))
	}
	return slog.New(logging.NewHandler(slog.NewTextHandler(w, options)))
}

// A loggedRoute has the lines about each of its requests name that request.
type loggedRoute struct {
	name string
	next admit.Handler
}

func (l loggedRoute) ServeThrough(w http.ResponseWriter, r *http.Request, gate admit.Gate) {
	l.next.ServeThrough(w, r.WithContext(logging.WithRequest(r.Context(), l.name, r.Header)), gate)
}
