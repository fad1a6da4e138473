// Package harness runs the real onceward program for tests: it builds it, starts
// and kills proxies, and gives them an upstream that counts what it is sent.
package harness

import (
	"context"
	"flag"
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

// A Program is a build of onceward.
type Program struct{ path string }

// Path names the program's file, for tests that are not written in Go.
func (p Program) Path() string { return p.path }

// Today is built from the working tree. Main sets it before any test runs.
var Today Program

// binaryName has the suffix that Windows needs, and others ignore.
const binaryName = "onceward.exe"

// Main builds the program and runs the tests. Call it from TestMain. The test
// cache does not see the program's source, so run them with -count=1.
func Main(m *testing.M) int {
	dir, err := os.MkdirTemp("", "onceward-test")
	if err == nil {
		defer func() { _ = os.RemoveAll(dir) }()
		Today.path = filepath.Join(dir, binaryName)
		err = buildToday(context.Background())
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, "building onceward:", err)
		return 1
	}
	return m.Run()
}

// SlowMain is Main for a package whose tests all take long or need a server. Under
// -short it builds nothing, and runs none of them.
func SlowMain(m *testing.M) int {
	flag.Parse()
	if testing.Short() {
		fmt.Println("skipped under -short")
		return 0
	}
	return Main(m)
}

// buildToday uses the race detector if the tests do.
func buildToday(ctx context.Context) error {
	root, err := checkout(ctx)
	if err != nil {
		return err
	}
	info, ok := debug.ReadBuildInfo()
	race := ok && slices.Contains(info.Settings, debug.BuildSetting{Key: "-race", Value: "true"})
	return build(ctx, root, Today.path, fmt.Sprint("-race=", race))
}

// checkout returns the folder of the main module, which holds that of the tests.
func checkout(ctx context.Context) (string, error) {
	goMod, err := exec.CommandContext(ctx, "go", "env", "GOMOD").Output()
	return filepath.Dir(filepath.Dir(strings.TrimSpace(string(goMod)))), err
}

func build(ctx context.Context, source, binary string, flags ...string) error {
	cmd := exec.CommandContext(ctx, "go", slices.Concat([]string{"build", "-o", binary}, flags, []string{"./cmd/onceward"})...) //nolint:gosec // our own paths
	cmd.Dir, cmd.Stderr = source, os.Stderr
	return cmd.Run()
}

// command keeps the developer's own ONCEWARD_ and OTEL_ variables from the program.
func (p Program) command(ctx context.Context, dir string, args []string) *exec.Cmd {
	cmd := exec.CommandContext(ctx, p.path, args...) //nolint:gosec // a binary that this package built
	cmd.Dir = dir
	cmd.Env = slices.DeleteFunc(os.Environ(), func(v string) bool { return strings.HasPrefix(v, "ONCEWARD_") || strings.HasPrefix(v, "OTEL_") })
	cmd.Env = append(cmd.Env, "GORACE=atexit_sleep_ms=0")
	return cmd
}

// A Result is what a finished command left.
type Result struct {
	Code           int
	Stdout, Stderr string
}

// Run is [Program.Run] for today's program.
func Run(tb testing.TB, dir string, args ...string) Result {
	tb.Helper()
	return Today.Run(tb, dir, args...)
}

// Run runs the program in dir until it exits.
func (p Program) Run(tb testing.TB, dir string, args ...string) Result {
	tb.Helper()
	return p.RunWith(tb, dir, nil, args...)
}

// RunWith is [Program.Run] with variables such as "NAME=value".
func (p Program) RunWith(tb testing.TB, dir string, env []string, args ...string) Result {
	tb.Helper()
	ctx, cancel := context.WithTimeout(tb.Context(), Patience)
	defer cancel()
	var stdout, stderr strings.Builder
	cmd := p.command(ctx, dir, args)
	cmd.Env = append(cmd.Env, env...)
	cmd.Stdout, cmd.Stderr = &stdout, &stderr
	err := cmd.Run()
	if cmd.ProcessState == nil {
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
