// Package harness runs the real onceward program for tests: it builds it, starts
// and kills proxies, and gives them an upstream that counts what it is sent.
package harness

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime/debug"
	"slices"
	"strings"
	"testing"
	"time"
)

// Patience bounds each wait for something that should happen at once.
const Patience = 30 * time.Second

// program is the path of the binary. Main sets it before any test runs.
var program string

// Main builds the program and runs the tests. Call it from TestMain. The test
// cache does not see the program's source, so run them with -count=1.
func Main(m *testing.M) int {
	dir, err := os.MkdirTemp("", "onceward-test")
	if err == nil {
		defer func() { _ = os.RemoveAll(dir) }()
		program = filepath.Join(dir, "onceward.exe") // Windows needs the suffix, and others ignore it
		err = build(context.Background())
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, "building onceward:", err)
		return 1
	}
	return m.Run()
}

// build uses the race detector if the tests do.
func build(ctx context.Context) error {
	goMod, err := exec.CommandContext(ctx, "go", "env", "GOMOD").Output()
	if err != nil {
		return err
	}
	info, ok := debug.ReadBuildInfo()
	race := ok && slices.Contains(info.Settings, debug.BuildSetting{Key: "-race", Value: "true"})
	cmd := exec.CommandContext(ctx, "go", "build", fmt.Sprint("-race=", race), "-o", program, "./cmd/onceward") //nolint:gosec // our own paths
	cmd.Dir = filepath.Dir(filepath.Dir(strings.TrimSpace(string(goMod))))
	cmd.Stderr = os.Stderr
	return cmd.Run()
}

// command keeps the developer's own ONCEWARD_ variables from the program.
func command(ctx context.Context, dir string, args []string) *exec.Cmd {
	cmd := exec.CommandContext(ctx, program, args...) //nolint:gosec // the binary that Main built
	cmd.Dir = dir
	cmd.Env = slices.DeleteFunc(os.Environ(), func(v string) bool { return strings.HasPrefix(v, "ONCEWARD_") })
	cmd.Env = append(cmd.Env, "GORACE=atexit_sleep_ms=0")
	return cmd
}

// A Result is what a finished command left.
type Result struct {
	Code           int
	Stdout, Stderr string
}

// Run runs the program in dir until it exits.
func Run(tb testing.TB, dir string, args ...string) Result {
	tb.Helper()
	ctx, cancel := context.WithTimeout(tb.Context(), Patience)
	defer cancel()
	var stdout, stderr strings.Builder
	cmd := command(ctx, dir, args)
	cmd.Stdout, cmd.Stderr = &stdout, &stderr
	if err := cmd.Run(); cmd.ProcessState == nil {
		tb.Fatal(err)
	}
	return Result{cmd.ProcessState.ExitCode(), stdout.String(), stderr.String()}
}

// Eventually waits until done reports true.
func Eventually(tb testing.TB, what string, done func() bool) {
	tb.Helper()
	for deadline := time.Now().Add(Patience); !done(); time.Sleep(time.Millisecond) {
		if time.Now().After(deadline) {
			tb.Fatalf("waited %v for %s", Patience, what)
		}
	}
}
