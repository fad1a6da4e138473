package fingerprint

import (
	"errors"
	"fmt"
	"io"
	"mime/multipart"
	"strings"
	"testing"
)

// In the templates here, "@" stands for the boundary and "|" for a line break.
func upload(template, boundary string) string {
	return strings.NewReplacer("@", boundary, "|", "\r\n").Replace(template)
}

func ofUpload(template, boundary string) [32]byte {
	return of(`multipart/form-data; boundary="`+boundary+`"`, upload(template, boundary))
}

var multipartClasses = [][]string{
	{"--@|N: a||1|--@|N: b||2|--@--|", "--@|N: a||1|--@|N: b||2|--@--"},
	{"--@|N: b||2|--@|N: a||1|--@--"}, {"--@|N: a||1|N: b||2|--@--"}, {"--@|N: a||1|--@|N: b||3|--@--"},
	{"--@|N: a||1|--@--"}, {"--@|N: b||1|--@--"}, {"--@|N: a||1||--@--"}, {"--@|N: a|||--@--"},
	{"--@||1|--@--"}, {"--@--"},
}

func TestMultipartCountsWithoutItsBoundary(t *testing.T) {
	n := 0
	checkClasses(t, multipartClasses, func(template string) [32]byte {
		n++
		return ofUpload(template, fmt.Sprint("boundary", n))
	})
	for _, class := range multipartClasses {
		if ofUpload(class[0], "one") != ofUpload(class[0], "a:longer=one") {
			t.Errorf("%q depends on its boundary", class[0])
		}
	}
}

func TestDoubtfulMultipartCountsByBytes(t *testing.T) {
	for _, template := range []string{
		"--@||1", "--@||1|--@", "--@||1|--@|", "--@||1|--@--|epilogue", "preamble|--@||1|--@--",
		"--@ ||1|--@--", "--@\n\n1\n--@--", "--@||1--@||2|--@--", "--@||1|--@x||2|--@--",
		"--@|N: a|--@||2|--@--", "--@|--@--", "--@||1|--@--|--@||2|--@--", "--@||@|--@--", "no delimiter",
	} {
		if ofUpload(template, "one") == ofUpload(template, "two") {
			t.Errorf("%q does not depend on its boundary", template)
		}
	}
}

func FuzzMultipart(f *testing.F) {
	for _, class := range multipartClasses {
		f.Add(class[0], class[len(class)-1])
	}
	f.Fuzz(func(t *testing.T, a, b string) {
		for _, other := range []string{a, b} {
			if ofUpload(a, "B") != ofUpload(other, "x:-") {
				continue
			}
			if x, y := readParts(a, "B"), readParts(other, "x:-"); x != y {
				t.Fatalf("%q is taken for %q, but they hold %s and %s", a, other, x, y)
			}
		}
	})
}

// readParts describes what mime/multipart finds in a body.
func readParts(template, boundary string) string {
	var found []byte
	r := multipart.NewReader(strings.NewReader(upload(template, boundary)), boundary)
	for {
		part, err := r.NextRawPart()
		if err != nil {
			return fmt.Sprintf("%s whole=%v", found, errors.Is(err, io.EOF))
		}
		content, err := io.ReadAll(part)
		found = fmt.Appendf(found, "%q %q %v;", part.Header, content, err == nil)
	}
}
