package inside

import (
	"context"
	"time"
)

// A TxWrapper is an onceward.Tx of package oncetest. The work gets the store's own in its place.
type TxWrapper interface{ StoreTx() any }

// A Watcher is a store of package oncetest, which must know what work is under way when it crashes a process.
type Watcher interface {
	// WatchWork is called just before a call's work or an event's attempt. That runs under
	// the returned context, and is over once ctx has ended.
	WatchWork(ctx context.Context) context.Context
}

// Watched returns the context for work that is about to start.
func Watched(ctx context.Context, store any) context.Context {
	if w, ok := store.(Watcher); ok {
		return w.WatchWork(ctx)
	}
	return ctx
}

// A Summary is what package oncetest needs of a record's data.
type Summary struct {
	// Kind is a noun, such as "claim" or "result".
	Kind, Note  string
	Fingerprint []byte
	// Claim says that the call is running, and HandedOver that it then waits for a flow.
	Claim, HandedOver bool
}

// Summarize reads a record's data.
var Summarize func(data []byte) Summary

// EndLease returns the data of a claim as if its lease had passed, and the length of that lease.
var EndLease func(claim []byte) (lapsed []byte, lease time.Duration)
