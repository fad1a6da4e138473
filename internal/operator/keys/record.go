// Package keys finds, describes and resolves records for an operator, who knows
// the key that a client sent and not how it is stored.
package keys

import (
	"fmt"
	"regexp"
	"strconv"

	"github.com/onceward/onceward"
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
}

// requestNote is the note that the HTTP middleware leaves.
var requestNote = regexp.MustCompile(`^([A-Z][A-Z_-]*) (/\S*|\*|)$`)

func newRecord(e onceward.Entry) Record {
	r := Record{Entry: e, ClientKey: e.Key}
	if m := requestNote.FindStringSubmatch(e.Note); m != nil && !e.JSON {
		r.Method, r.Path = m[1], m[2]
	}
	// A function's key is any bytes, and is not split. Damage hides the note.
	if r.IsHTTP() || e.State == onceward.StateDamaged {
		if key, caller := oncehttp.SplitKey(e.Key); key != "" {
			r.ClientKey, r.Caller = key, caller
		}
	}
	return r
}

// IsHTTP reports whether r is of an HTTP request, and not of a function call.
func (r Record) IsHTTP() bool { return r.Method != "" }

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
