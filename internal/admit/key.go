package admit

import "context"

// KeyWatcher is the context key of a value that wants to know a request's key, as the proxy's log does.
type KeyWatcher struct{}

// ShareKey tells the context's KeyWatcher, if it has one, where the request's key will be. The key
// must be set before the context is handed to another goroutine, and not changed afterwards.
func ShareKey(ctx context.Context, key *string) {
	if watcher, ok := ctx.Value(KeyWatcher{}).(interface{ WatchKey(*string) }); ok {
		watcher.WatchKey(key)
	}
}
