// Package fingerprint reduces an HTTP request to a digest that a retry shares
// and a different request does not.
//
// Digests are stored, so what is hashed is a format:
//
//	version | method | host | target | encodings | media type | kind | body
//
// Version and kind are one byte each. A string has its length before it, and a
// list its count, as uvarints. The kind says how the body was read, so bytes
// can never pass for a canonical form.
package fingerprint

import (
	"crypto/sha256"
	"encoding/binary"
	"net/http"
	"slices"
	"strings"
	"sync"
	"unicode"
	"unicode/utf8"
)

const version = 1

// A kind is a way to read a body.
type kind = byte

const (
	kindBytes     kind = 'b'
	kindJSON      kind = 'j'
	kindForm      kind = 'f'
	kindMultipart kind = 'm'
)

// maxPooled is the most input whose scratch space is kept for the next request.
const maxPooled = 64 << 10

type scratch struct {
	buf  []byte
	json jsonReader
}

var pool = sync.Pool{New: func() any { return new(scratch) }}

// Request returns the fingerprint of r, as if it were sent to host. Its body has
// been read into body. JSON, forms and multipart count by their meaning; any other
// body, and any whose meaning two parsers might dispute, counts by its bytes.
func Request(r *http.Request, host string, body []byte) [32]byte {
	s := pool.Get().(*scratch)
	b := s.appendRest(appendStart(s.buf[:0], r.Method, host), r, body)
	sum := sha256.Sum256(b)

	if len(body) <= maxPooled && cap(b) <= 2*maxPooled {
		s.buf = b
		pool.Put(s)
	}
	return sum
}

// Matches reports whether sum is the fingerprint of r at any of the hosts. It
// reads the body once.
func Matches(sum [32]byte, r *http.Request, hosts []string, body []byte) bool {
	rest := new(scratch).appendRest(nil, r, body)
	return slices.ContainsFunc(hosts, func(host string) bool {
		h := sha256.New()
		h.Write(appendStart(nil, r.Method, host))
		h.Write(rest)
		return [32]byte(h.Sum(nil)) == sum
	})
}

func appendStart(b []byte, method, host string) []byte {
	return appendHost(appendString(append(b, version), method), host)
}

func (s *scratch) appendRest(b []byte, r *http.Request, body []byte) []byte {
	b = appendString(b, target(r))
	encodings := r.Header["Content-Encoding"]
	b = appendList(b, encodings)
	b, k, boundary := appendMediaType(b, r.Header["Content-Type"])
	if len(encodings) > 0 {
		k = kindBytes
	}
	return s.appendBody(b, k, boundary, body)
}

func (s *scratch) appendBody(b []byte, k kind, boundary string, body []byte) []byte {
	var canonical []byte
	var ok bool
	switch k {
	case kindJSON:
		canonical, ok = s.json.appendCanonical(append(b, k), body)
	case kindForm:
		canonical, ok = appendForm(append(b, k), body)
	case kindMultipart:
		canonical, ok = appendMultipart(append(b, k), boundary, body)
	}
	if ok {
		return canonical
	}
	sum := sha256.Sum256(body)
	return append(appendString(append(b, kindBytes), boundary), sum[:]...)
}

// target returns the path and query as the client sent them. r.URL is a last
// resort, as an outer http.StripPrefix makes two paths look alike in it.
func target(r *http.Request) string {
	uri := r.RequestURI
	if uri == "" {
		return r.URL.RequestURI()
	}
	if uri[0] == '/' {
		return uri
	}
	_, rest, absolute := strings.Cut(uri, "://")
	if !absolute {
		return uri
	}
	switch i := strings.IndexAny(rest, "/?"); {
	case i < 0:
		return "/"
	case rest[i] == '?':
		return "/" + rest[i:]
	default:
		return rest[i:]
	}
}

func appendHost(b []byte, host string) []byte {
	b = appendString(b, host)
	for i := len(b) - len(host); i < len(b); i++ {
		if 'A' <= b[i] && b[i] <= 'Z' {
			b[i] += 'a' - 'A'
		}
	}
	return b
}

func appendLen(b []byte, n int) []byte { return binary.AppendUvarint(b, uint64(n)) }

func appendString(b []byte, s string) []byte { return append(appendLen(b, len(s)), s...) }

func appendList(b []byte, list []string) []byte {
	b = appendLen(b, len(list))
	for _, s := range list {
		b = appendString(b, s)
	}
	return b
}

// appendFolded appends the same bytes for any two UTF-8 names that are equal
// under [strings.EqualFold].
func appendFolded(b, name []byte) []byte {
	for i := 0; i < len(name); {
		if c := name[i]; c < utf8.RuneSelf {
			if 'a' <= c && c <= 'z' {
				c -= 'a' - 'A'
			}
			b = append(b, c)
			i++
			continue
		}
		r, size := utf8.DecodeRune(name[i:])
		// SimpleFold climbs through a letter's cases, then wraps to the lowest.
		next := unicode.SimpleFold(r)
		for next > r {
			r, next = next, unicode.SimpleFold(next)
		}
		b = utf8.AppendRune(b, next)
		i += size
	}
	return b
}
