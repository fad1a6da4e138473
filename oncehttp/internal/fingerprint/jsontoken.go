package fingerprint

import (
	"bytes"
	"encoding/hex"
	"strings"
	"unicode/utf16"
	"unicode/utf8"
)

// peek returns the next byte, or at the end 0, which no rule accepts.
func (j *jsonReader) peek() byte {
	if j.pos < len(j.in) {
		return j.in[j.pos]
	}
	return 0
}

func (j *jsonReader) accept(c byte) bool {
	if j.peek() != c {
		return false
	}
	j.pos++
	return true
}

func (j *jsonReader) skipSpace() {
	for c := j.peek(); c == ' ' || c == '\n' || c == '\t' || c == '\r'; c = j.peek() {
		j.pos++
	}
}

// token accepts c after any white space.
func (j *jsonReader) token(c byte) bool {
	j.skipSpace()
	return j.accept(c)
}

func (j *jsonReader) literal(word string) bool {
	if !bytes.HasPrefix(j.in[j.pos:], []byte(word)) {
		return false
	}
	j.pos += len(word)
	j.out = append(j.out, word...)
	return true
}

// number keeps the text: 1 and 1.0 differ to many parsers.
func (j *jsonReader) number() bool {
	start := j.pos
	j.accept('-')
	if !j.accept('0') && !j.digits() {
		return false
	}
	if j.accept('.') && !j.digits() {
		return false
	}
	if j.accept('e') || j.accept('E') {
		if !j.accept('+') {
			j.accept('-')
		}
		if !j.digits() {
			return false
		}
	}
	j.out = append(append(j.out, j.in[start:j.pos]...), endOfText)
	return true
}

func (j *jsonReader) digits() bool {
	start := j.pos
	for c := j.peek(); '0' <= c && c <= '9'; c = j.peek() {
		j.pos++
	}
	return j.pos > start
}

func (j *jsonReader) string() bool {
	j.pos++
	j.out = append(j.out, '"')
	for {
		rest, n := j.in[j.pos:], 0
		for n < len(rest) && rest[n] >= ' ' && rest[n] != '"' && rest[n] != '\\' {
			n++
		}
		j.out = append(j.out, rest[:n]...)
		j.pos += n
		if j.accept('"') {
			j.out = append(j.out, endOfText)
			return true
		}
		if !j.accept('\\') || !j.escape() {
			return false
		}
	}
}

// escape decodes what follows a backslash. A lone surrogate fails: some parsers
// keep it, and others replace it.
func (j *jsonReader) escape() bool {
	if i := strings.IndexByte(`"\/bfnrt`, j.peek()); i >= 0 {
		j.pos++
		j.out = append(j.out, "\"\\/\b\f\n\r\t"[i])
		return true
	}
	r, ok := j.codeUnit()
	if ok && utf16.IsSurrogate(r) {
		if !j.accept('\\') {
			return false
		}
		low, _ := j.codeUnit()
		r = utf16.DecodeRune(r, low)
		ok = r != utf8.RuneError
	}
	j.out = utf8.AppendRune(j.out, r)
	return ok
}

// codeUnit reads a "u" and four hexadecimal digits.
func (j *jsonReader) codeUnit() (rune, bool) {
	if !j.accept('u') || len(j.in)-j.pos < 4 {
		return 0, false
	}
	var unit [2]byte
	if _, err := hex.Decode(unit[:], j.in[j.pos:j.pos+4]); err != nil {
		return 0, false
	}
	j.pos += 4
	return rune(unit[0])<<8 | rune(unit[1]), true
}
