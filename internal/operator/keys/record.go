// Package keys finds, describes and resolves records for an operator, who knows
// the key that a client sent and not how it is stored.
package keys

import (
	"errors"
	"fmt"
	"regexp"
	"strconv"
	"time"

	"github.com/onceward/onceward"
	"github.com/onceward/onceward/internal/inside"
	"github.com/onceward/onceward/internal/rpcreply"
	"github.com/onceward/onceward/oncehttp"
)

// A Record is an entry as an operator knows it.
type Record struct {
	onceward.Entry
	// ClientKey is the key without the caller's part.
	ClientKey string
	// Caller is the digest of the caller's scope, if there was one.
	Caller string
	// Method and Path are those of an HTTP request.
	Method, Path string
	// Status is that of its stored response, or 0 if none can be read.
	Status int
	// RPCMethod is the full method of a gRPC or Connect call.
	RPCMethod string
	// Redacted says that its outcome was erased.
	Redacted bool
	// Exact says that [Search] found it by its whole key.
	Exact bool

	reply   *rpcreply.Reply // an RPC's, if it can be read
	notKept bool
	read    time.Time // by this host's clock
}

// requestNote is the note that the HTTP middleware leaves.
var requestNote = regexp.MustCompile(`^([A-Z][A-Z_-]*) (/\S*|\*|)$`)

// callersKey is the end of a key that is kept for a caller.
var callersKey = regexp.MustCompile(`\x1f[0-9a-f]{32}$`)

func newRecord(e onceward.Entry) Record {
	r := Record{Entry: e, ClientKey: e.Key, read: time.Now()}
	method, isRPC := rpcreply.MethodOf(e.Note)
	switch m := requestNote.FindStringSubmatch(e.Note); {
	case e.JSON:
	case isRPC:
		r.RPCMethod = method
	case m != nil:
		r.Method, r.Path = m[1], m[2]
	}
	// A function's key is any bytes, and is not split. A record that is damaged or absent has no note.
	if r.IsHTTP() || r.IsRPC() || e.State == onceward.StateDamaged || (e.State == onceward.StateAbsent && callersKey.MatchString(e.Key)) {
		if key, caller := oncehttp.SplitKey(e.Key); key != "" {
			r.ClientKey, r.Caller = key, caller
		}
	}
	r.readOutcome()
	return r
}

func (r *Record) readOutcome() {
	failure, failed := errors.AsType[*onceward.PermanentError](r.Err)
	r.notKept = errors.Is(r.Err, onceward.ErrResultNotKept)
	r.Redacted = errors.Is(r.Err, inside.ErrRedacted) || (failed && failure.Message == inside.Redacted)
	if r.IsRPC() {
		r.readReply()
	}
	if !r.IsHTTP() || r.Result == nil {
		return
	}
	if resp, err := oncehttp.ParseResponse(r.Result); err == nil {
		r.Status, r.notKept, r.Redacted = resp.Status, resp.NotKept, resp.Redacted
	}
}

// IsHTTP reports whether r is of an HTTP request.
func (r Record) IsHTTP() bool { return r.Method != "" }

// IsRPC reports whether r is of a gRPC or Connect call.
func (r Record) IsRPC() bool { return r.RPCMethod != "" }

func (r Record) sameCall(other Record) bool { return r.Name == other.Name && r.Key == other.Key }

// CallerOf returns the [Record.Caller] of requests with the given scope.
func CallerOf(scope string) string {
	_, caller := oncehttp.SplitKey(oncehttp.JoinKey("key", scope))
	return caller
}

// FormatVersion writes a version as text: as a JSON number, it would be rounded.
func FormatVersion(version uint64) string { return fmt.Sprintf("%016x", version) }

// ParseVersion reads what [FormatVersion] wrote.
func ParseVersion(text string) (uint64, error) {
	version, err := strconv.ParseUint(text, 16, 64)
	if err != nil || version == 0 || len(text) != 16 {
		return 0, fmt.Errorf("%q is not a record's version, which is 16 hexadecimal digits", text)
	}
	return version, nil
}
