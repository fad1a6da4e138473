package setup

import (
	"io"
	"log/slog"

	"github.com/onceward/onceward/cmd/onceward/internal/flagtype"
)

type logSettings struct{ logFormat, logLevel flagtype.Choice }

func (p *Process) registerLog(f flags) {
	f.choice(&p.logFormat, "log-format", "text", "format of the log on standard error", "text", "json")
	f.choice(&p.logLevel, "log-level", "info", "least level to log; requests are info", "debug", "info", "warn", "error")
}

func (p *Process) logger(w io.Writer) *slog.Logger {
	var level slog.Level
	_ = level.UnmarshalText([]byte(p.logLevel.Value)) // each choice is a level
	options := &slog.HandlerOptions{Level: level}
	if p.logFormat.Value == "json" {
		return slog.New(slog.NewJSONHandler(w, options))
	}
	return slog.New(slog.NewTextHandler(w, options))
}
