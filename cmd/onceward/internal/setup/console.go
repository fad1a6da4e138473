package setup

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net"
	"os"
	"sync/atomic"

	"github.com/spf13/pflag"

	"github.com/onceward/onceward"
	"github.com/onceward/onceward/cmd/onceward/internal/admin"
	"github.com/onceward/onceward/cmd/onceward/internal/keyring"
	"github.com/onceward/onceward/cmd/onceward/internal/storeurl"
	"github.com/onceward/onceward/console"
)

// A Console is the description of one that runs with no proxy.
type Console struct {
	adminSettings
	logSettings
	store, keyFile string

	flags *pflag.FlagSet
}

// Register gives each setting its default, and a flag in set.
func (c *Console) Register(set *pflag.FlagSet) {
	c.flags = set
	f := flags{set}
	f.SortFlags = false
	f.StringVar(&c.store, "store", storeurl.Default, "`URL` of the store: sqlite:PATH, redis://, postgres:// or mysql://")
	f.StringVar(&c.admin, "listen", "127.0.0.1:9090", "`ADDRESS` to listen on; it needs a token except on loopback")
	c.registerAccess(f)
	f.StringVar(&c.keyFile, keyring.Flag, "", keyring.Usage)
	c.registerLog(f)
}

// Run serves until ctx ends, and reads the tokens again at each SIGHUP.
func (c *Console) Run(ctx context.Context, stdout, stderr io.Writer) (err error) {
	hangups, release := catchHangups()
	defer release()
	address, access, err := c.access("listen")
	if err != nil {
		return err
	}
	keys, err := keyring.Load(c.keyFile, c.flags.Changed(keyring.Flag))
	if err != nil {
		return mistake(keyring.Flag, "%w", err)
	}
	log := c.logger(stderr)
	options := []onceward.Option{onceward.Logger(log)}
	if keys != nil {
		options = append(options, onceward.Encrypt(keys...))
	}
	store, err := storeurl.Open(ctx, c.store, false, log) // a new, empty store would look like an all-clear
	if errors.Is(err, storeurl.ErrInvalid) {
		return mistake("store", "--store: %w", err)
	}
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, store.Close()) }()
	g, err := onceward.New(store, options...)
	if err != nil {
		return err
	}
	if err := c.retention.apply(ctx, g); err != nil {
		return err
	}
	ln, err := new(net.ListenConfig).Listen(ctx, "tcp", address.String())
	if err != nil {
		return err
	}
	defer func() { _ = ln.Close() }() // Serve closes it too
	fmt.Fprintf(stdout, "console on http://%s\n", ln.Addr())
	return c.serve(ctx, ln, admin.Config{Access: access, Guard: g, Stopping: ctx.Done()}, hangups, log)
}

func (c *Console) serve(ctx context.Context, ln net.Listener, config admin.Config, hangups <-chan os.Signal, log *slog.Logger) error {
	var current atomic.Pointer[[]console.Token]
	current.Store(new(config.Tokens))
	config.CurrentTokens = func() []console.Token { return *current.Load() }
	served := make(chan error, 1)
	go func() { served <- admin.Serve(ctx, ln, config) }()
	for {
		select {
		case err := <-served:
			return err
		case <-hangups:
		}
		tokens, err := c.tokens("listen")
		if err != nil {
			log.ErrorContext(ctx, "SIGHUP: the new tokens are refused, and the old ones stay", "error", err)
			continue
		}
		current.Store(&tokens)
		log.InfoContext(ctx, "SIGHUP: the tokens are reloaded", "tokens", len(tokens))
	}
}
