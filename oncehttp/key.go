package oncehttp

import (
	"strings"

	"github.com/onceward/onceward/internal/caller"
)

// JoinKey returns the key that a client's key is stored under, for a caller with
// the given [Scope]. It starts with the client's key, so a prefix query finds it.
func JoinKey(clientKey, scope string) string { return caller.StoredKey(clientKey, caller.Of(scope)) }

// SplitKey returns the client's part of a stored key, and the digest of the
// caller's scope, which is empty if there was none.
func SplitKey(stored string) (clientKey, scopeDigest string) {
	clientKey, scopeDigest, _ = strings.Cut(stored, caller.Separator)
	return clientKey, scopeDigest
}
