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
	candidates := []string{program, filepath.Join("/usr/sbin", program)}
	dir, err := os.Getwd()
	check(tb, err)
	for ; dir != filepath.Dir(dir); dir = filepath.Dir(dir) {
		installed, _ := filepath.Glob(filepath.Join(dir, ".tools", "*", "bin", program))
		candidates = append(candidates, installed...)
	}
	for _, candidate := range candidates {
		if path, err := exec.LookPath(candidate); err == nil {
			return path
		}
	}
	giveUp := tb.Skipf
	if os.Getenv("CI") == "true" {
		giveUp = tb.Fatalf
	}
	giveUp("%s is missing: install the package %s, or run scripts/test", program, pkg)
	return ""
}
