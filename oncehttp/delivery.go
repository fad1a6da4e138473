package oncehttp

// A webhook's id runs once at each path. The first path to bring an id stores it
// under the id itself, where operators and every release look for it, with the path
// as its fingerprint. Any other path stores it under a key of the id and the path.
// Where a sender gives one id to different bodies, the body counts as part of the path.
//
// The first record can go, by a release or its TTL, while the others stay. So a
// delivery that has claimed either key looks at the other before it runs. Of two
// copies that claim one key each, at least one then sees the other and gives way.

import (
	"bytes"
	"crypto/sha256"
	"net/url"
	"strings"

	"github.com/onceward/onceward"
	"github.com/onceward/onceward/internal/caller"
	"github.com/onceward/onceward/internal/inside"
	"github.com/onceward/onceward/internal/prefix"
)

// longestNote is the length at which [onceward.Note] cuts its text.
const longestNote = 1 << 10

// beginDelivery claims a delivery's id at its path, or finds its outcome.
func (x *exchange) beginDelivery(id string, opts []onceward.CallOption) (*onceward.Call, error) {
	opts = append(opts, inside.ProviderKeyOf(x.pathKey(id)).(onceward.CallOption))
	if x.inTx { // nobody sees a claim before it commits, and a read beside it would need a second connection
		if elsewhere, err := x.hasPathKey(id); err != nil {
			return nil, err
		} else if elsewhere {
			return x.beginAs(x.pathKey(id), nil, opts)
		}
	}
	call, err := x.beginAs(id, x.deliveryDigest(), opts)
	if stored, ok := storedFingerprint(err); ok {
		ours, err := x.holdsID(id)
		switch {
		case err != nil:
			return nil, err
		case ours:
			return x.beginAs(id, stored, opts)
		default:
			return x.beginAtPath(id, opts)
		}
	}
	if err != nil || !x.mustLook(call) {
		return call, err
	}
	switch elsewhere, err := x.hasPathKey(id); {
	case elsewhere:
		call.Release()
		return x.beginAtPath(id, opts)
	case err != nil:
		call.Release()
		return nil, err
	default:
		return call, nil
	}
}

func (x *exchange) beginAtPath(id string, opts []onceward.CallOption) (*onceward.Call, error) {
	call, err := x.beginAs(x.pathKey(id), nil, opts)
	// A takeover does not give way, or two claims that died before they could would wait for each other for ever.
	if err != nil || !x.mustLook(call) || call.Attempt() > 1 {
		return call, err
	}
	ours, err := x.holdsID(id)
	if ours {
		err = &onceward.RefusedError{Name: x.route.name, Key: id, Reason: onceward.ErrInProgress}
	}
	if err != nil {
		call.Release()
		return nil, err
	}
	return call, nil
}

// mustLook reports whether call is a claim that has yet to look at the other key.
func (x *exchange) mustLook(call *onceward.Call) bool {
	return !call.Replayed() && !x.inTx && !inside.Unguarded(call)
}

func (x *exchange) hasPathKey(id string) (bool, error) {
	e, err := x.guard.Get(x.r.Context(), x.route.name, x.pathKey(id))
	return err == nil && e.State != onceward.StateAbsent, err
}

// holdsID reports whether the record under the id itself stands for this path.
func (x *exchange) holdsID(id string) (bool, error) {
	e, err := x.guard.Get(x.r.Context(), x.route.name, id)
	return err == nil && x.standsForDelivery(e), err
}

// standsForDelivery is holdsID for a record that has been read.
func (x *exchange) standsForDelivery(e onceward.Entry) bool {
	switch {
	case e.State == onceward.StateAbsent:
		return false
	case bytes.Equal(e.Fingerprint, x.deliveryDigest()) && x.bodyDigest != "":
		return true
	case len(e.Fingerprint) > sha256.Size && x.bodyDigest != "": // it stands for another body
		return false
	case len(e.Fingerprint) > sha256.Size: // the webhook had a sender then, and the body no longer counts
		return x.route.ignorePath || bytes.HasPrefix(e.Fingerprint, digestOf(x.path()))
	case x.route.ignorePath || bytes.Equal(e.Fingerprint, x.pathDigest()):
		return true
	case len(e.Fingerprint) > 0:
		return false
	}
	// It was stored with no fingerprint. Its note has the path, unless it was imported or is cut short.
	if len(e.Note) >= longestNote {
		return strings.HasPrefix(x.note(), e.Note)
	}
	_, escaped, noted := strings.Cut(e.Note, " /")
	path, err := url.PathUnescape(escaped)
	return !noted || err != nil || prefix.Clean(path) == x.path()
}

func (x *exchange) path() string {
	if x.route.ignorePath {
		return x.route.prefix
	}
	return prefix.Clean(x.r.URL.Path)
}

// pathDigest is nil for the prefix itself.
func (x *exchange) pathDigest() []byte {
	path := x.path()
	if path == x.route.prefix {
		return nil
	}
	return digestOf(path)
}

// deliveryDigest is the fingerprint of the record under the id itself.
func (x *exchange) deliveryDigest() []byte {
	if x.bodyDigest == "" {
		return x.pathDigest()
	}
	return append(digestOf(x.path()), x.bodyDigest...)
}

func digestOf(text string) []byte {
	sum := sha256.Sum256([]byte(text))
	return sum[:]
}

// longestIDAtPath leaves room in a key for the digest.
const longestIDAtPath = onceward.MaxKey - 64

// pathKey starts with as much of the id as fits, so that a search finds it.
func (x *exchange) pathKey(id string) string {
	return JoinKey(id[:min(len(id), longestIDAtPath)], id+caller.Separator+x.path()+x.bodyDigest)
}
