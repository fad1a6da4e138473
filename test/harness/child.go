package harness

import (
	"context"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"syscall"
	"testing"
	"time"
)

const (
	roleVariable = "ONCEWARD_TEST_ROLE"
	// childLife ends a child whose parent has died.
	childLife = 5 * time.Minute
)

// A Role is what the test binary can do in place of its tests, given the JSON of a [Child]'s orders.
type Role func(ctx context.Context, orders []byte) error

// PlayRole does not return if this process is a [Child]. Call it from TestMain.
func PlayRole(roles map[string]Role) {
	role, ok := roles[os.Getenv(roleVariable)]
	if !ok {
		return
	}
	ctx, cancel := context.WithTimeout(context.Background(), childLife)
	err := role(ctx, []byte(os.Args[1]))
	cancel()
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(4)
	}
	os.Exit(0)
}

// A Child is the test binary in a role, as a process that can really die.
type Child struct {
	cmd *exec.Cmd
	// Exited is closed once it has gone.
	Exited chan struct{}
}

// StartChild starts a Child, which is killed when the test ends.
func StartChild(tb testing.TB, role string, orders any) *Child {
	tb.Helper()
	text, err := json.Marshal(orders)
	if err != nil {
		tb.Fatal(err)
	}
	c := &Child{cmd: exec.Command(os.Args[0], string(text)), Exited: make(chan struct{})}
	c.cmd.Env, c.cmd.Stderr = append(os.Environ(), roleVariable+"="+role), tb.Output()
	if err := c.cmd.Start(); err != nil {
		tb.Fatal(err)
	}
	go func() {
		_ = c.cmd.Wait()
		close(c.Exited)
	}()
	tb.Cleanup(c.Kill)
	return c
}

// Kill waits until the child has gone.
func (c *Child) Kill() {
	_ = c.cmd.Process.Kill()
	<-c.Exited
}

// Pause freezes the child, and returns what lets it go on.
func (c *Child) Pause() (resume func()) {
	_ = c.cmd.Process.Signal(syscall.SIGSTOP)
	return func() { _ = c.cmd.Process.Signal(syscall.SIGCONT) }
}

// ExitCode waits for the child to end.
func (c *Child) ExitCode() int {
	<-c.Exited
	return c.cmd.ProcessState.ExitCode()
}
