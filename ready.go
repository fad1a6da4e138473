package onceward

import (
	"context"
	"crypto/rand"
	"time"
)

const (
	probeName = "onceward.probe"
	// probeSize is over a database's page, so that a probe needs new room as claims soon do.
	probeSize = 8 << 10
)

// Ready returns nil if a new call could claim its key just now. It makes a small
// write, which no listing shows and which expires in a second, so it also finds a
// store that still answers reads but is full or read-only. The error matches
// [ErrUnavailable] or [ErrShutdown].
func (g *Guard) Ready(ctx context.Context) error {
	token := newVersion()
	if !g.enter(token, false) {
		return ErrShutdown
	}
	defer g.leave(token)
	err := g.late.admit()
	if err == nil {
		err = g.probe(ctx)
	}
	if err != nil {
		return storeFault(err)
	}
	return nil
}

func (g *Guard) probe(ctx context.Context) error {
	padding := make([]byte, probeSize) // random, since a database may compress it
	_, _ = rand.Read(padding)          // it never fails
	env := envelope{kind: kindReleased, fingerprint: padding}
	_, err := g.store.swap(ctx, 0, Record{Name: probeName, Key: rand.Text(), Version: newVersion(), Data: env.encode(), TTL: time.Second})
	return err
}
