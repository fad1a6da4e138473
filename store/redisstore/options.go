package redisstore

import (
	"cmp"
	"fmt"
	"log/slog"
	"strings"
	"time"
)

// DefaultPrefix starts the store's keys unless [Prefix] gives another.
const DefaultPrefix = "onceward:"

// An Option configures a Store.
type Option func(*config)

type config struct {
	prefix      string
	replicas    int
	replicaWait time.Duration
	logger      *slog.Logger
}

// Prefix starts every key of the store, and gets a colon at its end if it has
// none. Stores with different prefixes share no record. It may not hold a space, or
// a "{", which could send all keys to one slot of a Cluster.
func Prefix(prefix string) Option { return func(c *config) { c.prefix = prefix } }

// WaitForReplicas reports a write as applied only once n replicas have it. If
// they have not within the timeout, the write is an error of unknown fate: work
// does not start on such a claim. Keep the timeout to a second or two, since the
// Guard gives up on a slow store. An n of 0 waits for none.
func WaitForReplicas(n int, timeout time.Duration) Option {
	return func(c *config) { c.replicas, c.replicaWait = n, timeout }
}

// Logger receives warnings about the server's settings. The default is [slog.Default].
func Logger(logger *slog.Logger) Option { return func(c *config) { c.logger = logger } }

func newConfig(opts []Option) (config, error) {
	c := config{prefix: DefaultPrefix}
	for _, opt := range opts {
		opt(&c)
	}
	switch {
	case c.prefix == "" || strings.ContainsAny(c.prefix, "{ \t\r\n"):
		return c, fmt.Errorf(`the prefix %q is empty, or holds a space or a "{"`, c.prefix)
	case c.replicas < 0:
		return c, fmt.Errorf("cannot wait for %d replicas", c.replicas)
	case c.replicas == 0:
		c.replicaWait = 0
	case c.replicaWait < time.Millisecond: // WAIT takes 0 to mean for ever
		return c, fmt.Errorf("the wait for replicas must be at least 1ms, got %v", c.replicaWait)
	}
	c.prefix = strings.TrimSuffix(c.prefix, ":") + ":"
	c.logger = cmp.Or(c.logger, slog.Default())
	return c, nil
}
