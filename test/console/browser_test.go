// Package console tests the console's page in Chromium. The cases are in js/test/console; this
// gives them the program, the stores, and a Go service that mounts the console.
package console

import (
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/onceward/onceward/internal/testserver"
	"github.com/onceward/onceward/test/harness"
)

func TestMain(m *testing.M) { os.Exit(harness.SlowMain(m)) }

// TestInChromium runs all the cases, or those whose names match the variable CONSOLE_CASES.
func TestInChromium(t *testing.T) {
	node := testserver.Find(t, "node", "nodejs")
	testserver.Find(t, "chromium", "chromium")
	_, err := os.Stat("../../js/node_modules/playwright-core")
	if err != nil && os.Getenv("CI") != "true" {
		t.Skip("playwright-core is missing: run npm ci in js, or scripts/test")
	}
	files, err := filepath.Glob("../../js/test/console/*.test.js")
	if err != nil || len(files) == 0 {
		t.Fatalf("found no cases: %v", err)
	}
	args := []string{"--test", "--test-reporter=spec", "--test-concurrency=3"}
	if pattern := os.Getenv("CONSOLE_CASES"); pattern != "" {
		args = append(args, "--test-name-pattern="+pattern)
	}

	postgres := testserver.Postgres(t, "fsync=off")
	cmd := exec.CommandContext(t.Context(), node, append(args, files...)...)
	cmd.Env = append(os.Environ(),
		"CONSOLE_PROGRAM="+harness.Today.Path(),
		"CONSOLE_POSTGRES="+postgres.URL,
		"CONSOLE_REDIS="+testserver.Redis(t).URL,
		"CONSOLE_SERVICE="+startService(t, postgres.DSN),
		"CONSOLE_RPC="+startRPCConsole(t),
	)
	cmd.Stdout, cmd.Stderr = t.Output(), t.Output()
	err = cmd.Run()
	if err != nil {
		t.Fatal(err)
	}
}
