package fingerprint

import (
	"bytes"
	"crypto/sha256"
	"slices"
	"unicode/utf8"
)

// The canonical form of JSON, in which every value shows where it ends:
//
//	string   " decoded-text 0xFF
//	number   literal-text 0xFF
//	literal  true | false | null
//	array    [ value... ]
//	object   { (string value)... }   sorted by case-folded name
//	         # SHA-256(the above)    if it is nested, and longer than maxInline
//
// Digests keep the work linear: a byte is moved by the object that holds it, and
// not again by each object around that one.
const (
	endOfText = 0xFF // occurs nowhere in UTF-8
	maxInline = 64

	maxDepth   = 1000
	maxMembers = 100_000 // in the objects open at one time; bounds the sorting
)

// A jsonReader turns JSON into its canonical form. Its methods report whether
// the input is valid and has one meaning.
type jsonReader struct {
	in  []byte
	pos int
	out []byte

	members []member // of all open objects, innermost last
	names   []byte   // their folded names
	sorted  []byte   // the object being reordered
}

type member struct {
	name span // in jsonReader.names
	text span // in jsonReader.out: the name and the value
}

type span struct{ start, end int }

func (s span) of(b []byte) []byte { return b[s.start:s.end] }

func (j *jsonReader) appendCanonical(b, body []byte) ([]byte, bool) {
	if !utf8.Valid(body) {
		return nil, false
	}
	j.in, j.pos, j.out = body, 0, slices.Grow(b, len(body))
	j.members, j.names = j.members[:0], j.names[:0]
	ok := j.value(0)
	j.skipSpace()
	b, j.in, j.out = j.out, nil, nil
	return b, ok && j.pos == len(body)
}

// value reads a value that lies inside depth arrays and objects.
func (j *jsonReader) value(depth int) bool {
	j.skipSpace()
	switch j.peek() {
	case '{':
		return depth < maxDepth && j.object(depth)
	case '[':
		return depth < maxDepth && j.array(depth)
	case '"':
		return j.string()
	case 't':
		return j.literal("true")
	case 'f':
		return j.literal("false")
	case 'n':
		return j.literal("null")
	default:
		return j.number()
	}
}

func (j *jsonReader) array(depth int) bool {
	j.pos++
	j.out = append(j.out, '[')
	for first := true; !j.token(']'); first = false {
		if !first && !j.token(',') || !j.value(depth+1) {
			return false
		}
	}
	j.out = append(j.out, ']')
	return true
}

func (j *jsonReader) object(depth int) bool {
	j.pos++
	start, outerMembers, outerNames := len(j.out), len(j.members), len(j.names)
	j.out = append(j.out, '{')
	for first := true; !j.token('}'); first = false {
		if !first && !j.token(',') || !j.member(depth) {
			return false
		}
	}
	if !j.sort(j.members[outerMembers:]) {
		return false
	}
	j.members, j.names = j.members[:outerMembers], j.names[:outerNames]
	j.out = append(j.out, '}')
	if depth > 0 && len(j.out)-start > maxInline {
		sum := sha256.Sum256(j.out[start:])
		j.out = append(append(j.out[:start], '#'), sum[:]...)
	}
	return true
}

func (j *jsonReader) member(depth int) bool {
	m := member{name: span{start: len(j.names)}, text: span{start: len(j.out)}}
	j.skipSpace()
	if j.peek() != '"' || !j.string() {
		return false
	}
	j.names = appendFolded(j.names, j.out[m.text.start+1:len(j.out)-1])
	m.name.end = len(j.names)
	if !j.token(':') || !j.value(depth+1) {
		return false
	}
	m.text.end = len(j.out)
	j.members = append(j.members, m)
	return len(j.members) <= maxMembers
}

// sort reorders the members that end j.out. It fails if two share a name, in
// any letter case: which of them wins depends on their order and on the parser.
func (j *jsonReader) sort(members []member) bool {
	if len(members) < 2 {
		return true
	}
	start := members[0].text.start
	slices.SortFunc(members, func(a, b member) int {
		return bytes.Compare(a.name.of(j.names), b.name.of(j.names))
	})
	j.sorted = slices.Grow(j.sorted[:0], len(j.out)-start)
	for i, m := range members {
		if i > 0 && bytes.Equal(m.name.of(j.names), members[i-1].name.of(j.names)) {
			return false
		}
		j.sorted = append(j.sorted, m.text.of(j.out)...)
	}
	copy(j.out[start:], j.sorted)
	return true
}
