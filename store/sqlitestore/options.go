package sqlitestore

import "log/slog"

// An Option configures a Store. See [OpenWith].
type Option func(*config)

type config struct{ log *slog.Logger }

// Logger sets where the store reports a failure that no call need show, such as
// the loss of its file. The default is [slog.Default].
func Logger(log *slog.Logger) Option { return func(c *config) { c.log = log } }
