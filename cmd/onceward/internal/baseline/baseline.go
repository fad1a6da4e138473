// Package baseline lets a test hold what the program promises to a file in api/.
package baseline

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

// Check fails unless the file at path has just the lines in now, in any order. It
// never writes the file, so a promise cannot be dropped by running a test.
func Check(t *testing.T, path string, now []string) {
	t.Helper()
	data, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	kept := strings.FieldsFunc(string(data), func(r rune) bool { return r == '\n' || r == '\r' })
	if gone := missing(kept, now); gone != "" {
		t.Errorf("these are gone or changed, which breaks what users wrote:\n%s", gone)
	}
	if added := missing(now, kept); added != "" {
		t.Errorf("add these to api/%s:\n%s", filepath.Base(path), added)
	}
}

// missing returns the lines that from lacks, sorted.
func missing(lines, from []string) string {
	lines = slices.Sorted(slices.Values(lines))
	return strings.Join(slices.DeleteFunc(lines, func(line string) bool { return slices.Contains(from, line) }), "\n")
}
