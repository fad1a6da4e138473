package harness

import (
	"archive/zip"
	"bytes"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
)

// Release returns the program as it was at a commit, given by its whole hash. It
// is built from the checkout's history once, and kept in .tools. Where git cannot
// find the commit, the test is skipped, or fails under CI=true.
func Release(tb testing.TB, commit string) Program {
	tb.Helper()
	root, err := checkout(tb.Context())
	check(tb, err)
	dir := filepath.Join(root, ".tools", "onceward-"+commit)
	kept := Program{filepath.Join(dir, binaryName)}
	if _, err := os.Stat(kept.path); err == nil {
		return kept
	}

	source := tb.TempDir()
	check(tb, os.CopyFS(source, archive(tb, root, commit)))
	// The rename keeps another test from running half a binary.
	check(tb, os.MkdirAll(dir, 0o750))
	stage, err := os.MkdirTemp(dir, "build")
	check(tb, err)
	defer func() { _ = os.RemoveAll(stage) }()
	check(tb, build(tb.Context(), source, filepath.Join(stage, binaryName), "-buildvcs=false"))
	check(tb, os.Rename(filepath.Join(stage, binaryName), kept.path))
	return kept
}

func archive(tb testing.TB, root, commit string) *zip.Reader {
	tb.Helper()
	var stderr strings.Builder
	cmd := exec.CommandContext(tb.Context(), "git", "archive", "--format=zip", "-0", commit) //nolint:gosec // the test's own commit
	cmd.Dir, cmd.Stderr = root, &stderr
	data, err := cmd.Output()
	if err != nil {
		giveUp := tb.Skipf
		if os.Getenv("CI") == "true" {
			giveUp = tb.Fatalf
		}
		giveUp("this needs git, and a clone with its history (git fetch --unshallow): %s: %v: %s", cmd, err, &stderr)
	}
	files, err := zip.NewReader(bytes.NewReader(data), int64(len(data)))
	check(tb, err)
	return files
}

func check(tb testing.TB, err error) {
	tb.Helper()
	if err != nil {
		tb.Fatal(err)
	}
}
