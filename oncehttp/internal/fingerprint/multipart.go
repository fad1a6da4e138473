package fingerprint

import (
	"bytes"
	"crypto/sha256"
	"encoding/binary"
	"strings"
)

const maxBoundary = 70 // RFC 2046, section 5.1.1

var (
	crlf      = []byte("\r\n")
	blankLine = []byte("\r\n\r\n")
)

// appendMultipart appends a digest of the parts, each with its headers and in
// its place. It accepts only the plainest framing, which all parsers split
// alike: no preamble, padding or epilogue, and no delimiter inside a part.
func appendMultipart(b []byte, boundary string, body []byte) ([]byte, bool) {
	if len(boundary) > maxBoundary || strings.ContainsAny(boundary, "\r\n") {
		return nil, false
	}
	delimiter := []byte("--" + boundary)
	rest, ok := bytes.CutPrefix(body, delimiter)
	if !ok {
		return nil, false
	}
	h := sha256.New()
	size := make([]byte, 0, binary.MaxVarintLen64)
	for string(rest) != "--" && string(rest) != "--\r\n" {
		var part []byte
		if part, rest, ok = cutPart(rest, delimiter); !ok {
			return nil, false
		}
		h.Write(appendLen(size, len(part)))
		h.Write(part)
	}
	return h.Sum(b), true
}

// cutPart splits what follows a delimiter at the next one. The part keeps the
// line break that opens it.
func cutPart(b, delimiter []byte) (part, rest []byte, ok bool) {
	part, rest, found := bytes.Cut(b, delimiter)
	part, endsLine := bytes.CutSuffix(part, crlf)
	// Without a blank line, a parser would read the next delimiter as a header.
	return part, rest, found && endsLine && bytes.HasPrefix(part, crlf) && bytes.Contains(part, blankLine)
}
