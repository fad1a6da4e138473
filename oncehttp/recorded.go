package oncehttp

// A request's memo, format 1: the byte 1; its method, host and escaped path; a count of headers,
// and for each its name, a count and its values. Strings and counts are those of package wire.
// The first byte alone stands for a memo that was too large.

import (
	"errors"
	"fmt"
	"net/http"
	"strings"

	"github.com/onceward/onceward"
	"github.com/onceward/onceward/internal/caller"
	"github.com/onceward/onceward/internal/wire"
)

const (
	memoFormat = 1
	// largestMemo is what onceward.Memo takes.
	largestMemo = 128 << 10
)

// RecordHeaders keeps these headers of a request, and its host and whole path, for as long as
// its key is running or in doubt. A reconcile function reads them with [ParseRequest]. They are
// encrypted when responses are. If they are over 128 KiB, none is kept, and ParseRequest fails.
func RecordHeaders(names ...string) Option {
	return option(func(c *config) { c.records, c.recordHeaders = true, append(c.recordHeaders, names...) })
}

func (x *exchange) memo() []byte {
	b := []byte{memoFormat}
	for _, field := range []string{x.r.Method, hostOf(x.r), x.r.URL.EscapedPath()} {
		b = wire.AppendString(b, field)
	}
	b = wire.AppendInt(b, len(x.recordHeaders))
	for _, name := range x.recordHeaders {
		name, values := http.CanonicalHeaderKey(name), x.r.Header.Values(name)
		if name == "Host" { // net/http keeps it apart
			values = []string{hostOf(x.r)}
		}
		b = caller.AppendValues(wire.AppendString(b, name), values)
	}
	if len(b) > largestMemo {
		return []byte{memoFormat}
	}
	return b
}

// A Request is what is known of an HTTP request whose key is running or in doubt. See
// [ParseRequest].
type Request struct {
	// Key is the client's key or the webhook's id, and Caller the digest of its scope, as [SplitKey] gives them.
	Key, Caller string
	// Path is escaped, and has no query.
	Method, Path string
	// Host and Header are set under [RecordHeaders].
	Host   string
	Header http.Header
}

// ParseRequest describes the request of an entry, for a reconcile function.
func ParseRequest(e onceward.Entry) (Request, error) {
	r := Request{Header: http.Header{}}
	r.Key, r.Caller = SplitKey(e.Key)
	var err error
	switch {
	case e.Err != nil:
		err = e.Err
	case r.Caller != "" && len(r.Key) >= longestIDAtPath:
		err = errors.New("its delivery's id was too long to keep whole")
	case len(e.Memo) > 0:
		err = r.readMemo(e.Memo)
	default:
		err = r.readNote(e.Note)
	}
	if err != nil {
		return Request{}, fmt.Errorf("oncehttp: the request of key %q is not known: %w", r.Key, err)
	}
	return r, nil
}

func (r *Request) readMemo(memo []byte) error {
	if memo[0] != memoFormat {
		return errors.New("its memo is not a request's, or is from a newer release")
	}
	if len(memo) == 1 {
		return errors.New("its headers were too large to record")
	}
	in := wire.NewReader(memo[1:])
	r.Method, r.Host, r.Path = in.Text(), in.Text(), in.Text()
	for range in.Count() {
		name := in.Text()
		var values []string
		for range in.Count() {
			values = append(values, in.Text())
		}
		if values != nil {
			r.Header[name] = values
		}
	}
	return in.Close()
}

func (r *Request) readNote(note string) error {
	r.Method, r.Path, _ = strings.Cut(note, " ")
	switch {
	case !caller.IsToken(r.Method) || !strings.HasPrefix(r.Path, "/"):
		return errors.New("its note names no method and path")
	case len(note) >= longestNote:
		return errors.New("its path was too long for its note; use RecordHeaders")
	default:
		return nil
	}
}
