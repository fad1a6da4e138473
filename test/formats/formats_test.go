// These tests open what Onceward wrote in format 1. If one fails, users' data
// would be misread too: mend the code, and never the files in testdata.
package formats

import (
	"flag"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/onceward/onceward/test/harness"
)

var write = flag.Bool("write", false, "write a test's folder in testdata before reading it; it must not exist")

func TestMain(m *testing.M) { os.Exit(harness.Main(m)) }

// A specimen is one sort of stored data, kept in a folder of its own.
type specimen struct {
	name string
	// write fills an empty folder, and read is given a copy of it.
	write, read func(t *testing.T, dir string)
}

var specimens = []specimen{
	{"sqlite", writeSQLite, readSQLite},
	{"redis", writeRedis, readRedis},
	{"postgres", postgres.write, postgres.read},
	{"mariadb", mariaDB.write, mariaDB.read},
	{"export", writeExport, readExport},
	{"journal", writeJournal, readJournal},
	{"deferred", plainProxy.write, plainProxy.read},
	{"deferred-encrypted", encryptingProxy.write, encryptingProxy.read},
}

func TestFormat1OpensWhole(t *testing.T) { openSpecimens(t, "testdata/format1", specimens) }

func openSpecimens(t *testing.T, keptDir string, specimens []specimen) {
	if *write {
		writeSpecimens(t, keptDir, specimens)
	}
	for _, s := range specimens {
		t.Run(s.name, func(t *testing.T) {
			t.Parallel()
			dir := t.TempDir()
			check(t, os.CopyFS(dir, os.DirFS(filepath.Join(keptDir, s.name))))
			s.read(t, dir)
		})
	}
}

// writeSpecimens keeps all of them or none.
func writeSpecimens(t *testing.T, keptDir string, specimens []specimen) {
	if _, err := os.Stat(keptDir); err == nil {
		t.Fatalf("%s exists, and is never rewritten: a new format gets a folder of its own", keptDir)
	}
	stage := t.TempDir()
	for _, s := range specimens {
		written := false
		t.Run("write "+s.name, func(t *testing.T) {
			dir := filepath.Join(stage, s.name)
			check(t, os.Mkdir(dir, 0o700))
			s.write(t, dir)
			written = !t.Failed()
		})
		if !written {
			t.Fatalf("%s failed or was skipped, so nothing is kept", s.name)
		}
	}
	check(t, os.CopyFS(keptDir, os.DirFS(stage)))
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func save(t *testing.T, dir, name, text string) {
	t.Helper()
	check(t, os.WriteFile(filepath.Join(dir, name), []byte(text), 0o600))
}

func load(t *testing.T, dir, name string) string {
	t.Helper()
	data, err := os.ReadFile(filepath.Join(dir, name))
	check(t, err)
	return string(data)
}

// listingFile holds what the writer of a specimen saw in it.
const listingFile = "listing.txt"

func checkListing(t *testing.T, dir, got string) {
	t.Helper()
	if want := load(t, dir, listingFile); got != want {
		t.Errorf("it now reads as\n%s\nand was written as\n%s", got, want)
	}
}

// run returns the output of the program, which must succeed.
func run(t *testing.T, dir string, args ...string) string {
	t.Helper()
	got := harness.Run(t, dir, args...)
	if got.Code != 0 {
		t.Fatalf("onceward %s: %+v", strings.Join(args, " "), got)
	}
	return got.Stdout
}
