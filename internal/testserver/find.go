package testserver

import (
	"os"
	"os/exec"
	"path/filepath"
	"testing"
)

// Find returns the path of a program: on PATH, in /usr/sbin, or where
// scripts/test installs it. If there is none it skips the test, naming the
// package pkg, or fails it under CI=true.
func Find(tb testing.TB, program, pkg string) string {
	tb.Helper()
	return find(tb, pkg, append([]string{program, filepath.Join("/usr/sbin", program)}, installed(tb, program)...))
}

// installed returns the copies of a program that scripts/test has installed.
func installed(tb testing.TB, program string) (paths []string) {
	tb.Helper()
	dir, err := os.Getwd()
	check(tb, err)
	for ; dir != filepath.Dir(dir); dir = filepath.Dir(dir) {
		found, _ := filepath.Glob(filepath.Join(dir, ".tools", "*", "bin", program))
		paths = append(paths, found...)
	}
	return paths
}

func find(tb testing.TB, pkg string, candidates []string) string {
	tb.Helper()
	for _, candidate := range candidates {
		if path, err := exec.LookPath(candidate); err == nil {
			return path
		}
	}
	giveUp := tb.Skipf
	if os.Getenv("CI") == "true" {
		giveUp = tb.Fatalf
	}
	giveUp("%s is missing: install the package %s, or run scripts/test", filepath.Base(candidates[0]), pkg)
	return ""
}
