// Onceward puts idempotency keys in front of any HTTP API, and lets an operator
// inspect and resolve them. Run "onceward help" for its commands.
package main

import (
	"context"
	"os"
	"os/signal"
	"syscall"

	"github.com/onceward/onceward/cmd/onceward/internal/cli"
)

func main() {
	// The first signal asks for a clean stop. The second is not caught.
	signalled, stopCatching := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	ctx, cancel := context.WithCancel(context.Background())
	context.AfterFunc(signalled, func() {
		stopCatching()
		cancel()
	})
	os.Exit(cli.Run(ctx, os.Args[1:], os.Stdin, os.Stdout, os.Stderr))
}
