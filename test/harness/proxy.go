package harness

import (
	"bytes"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"
)

// A Proxy is a running "onceward proxy". It is killed when its test ends.
type Proxy struct {
	// URL is where it listens.
	URL string

	tb      testing.TB
	process *os.Process
	log     output
	exited  chan struct{}
	code    int // set before exited is closed
}

// SQLite returns the URL of a store that does not exist yet.
func SQLite(tb testing.TB) string {
	tb.Helper()
	return "sqlite:" + filepath.Join(tb.TempDir(), "keys.db")
}

// StartProxy is [Program.StartProxy] for today's program.
func StartProxy(tb testing.TB, upstream, store string, flags ...string) *Proxy {
	tb.Helper()
	return Today.StartProxy(tb, upstream, store, flags...)
}

// StartProxy starts a proxy on a free loopback port, and waits until it listens.
func (p Program) StartProxy(tb testing.TB, upstream, store string, flags ...string) *Proxy {
	tb.Helper()
	args := append([]string{"proxy", "--listen", "127.0.0.1:0", "--upstream", upstream, "--store", store}, flags...)
	return start(tb, p.command(tb.Context(), tb.TempDir(), args))
}

// StartCommand is [StartProxy] for a whole command line, with variables such as "NAME=value".
func StartCommand(tb testing.TB, env []string, args ...string) *Proxy {
	tb.Helper()
	cmd := Today.command(tb.Context(), tb.TempDir(), args)
	cmd.Env = append(cmd.Env, env...)
	return start(tb, cmd)
}

func start(tb testing.TB, cmd *exec.Cmd) *Proxy {
	tb.Helper()
	p := &Proxy{tb: tb, exited: make(chan struct{})}
	var stdout output
	cmd.Stdout, cmd.Stderr = &stdout, &p.log
	if err := cmd.Start(); err != nil {
		tb.Fatal(err)
	}
	p.process = cmd.Process
	go func() {
		defer close(p.exited)
		_ = cmd.Wait() // the exit code says it all
		p.code = cmd.ProcessState.ExitCode()
	}()
	tb.Cleanup(func() {
		<-p.exited
		if log := p.Log(); strings.Contains(log, "DATA RACE") || strings.Contains(log, "panic") {
			tb.Errorf("the proxy's log:\n%s", log)
		}
	})

	Eventually(tb, "the proxy to print its address", func() bool {
		select {
		case <-p.exited:
			tb.Fatalf("the proxy exited with code %d:\n%s", p.code, p.Log())
		default:
		}
		line, _, whole := strings.Cut(stdout.String(), "\n")
		p.URL = strings.TrimPrefix(line, "listening on ")
		return whole
	})
	return p
}

// Signal sends the process a signal.
func (p *Proxy) Signal(sig os.Signal) {
	p.tb.Helper()
	if err := p.process.Signal(sig); err != nil {
		p.tb.Fatalf("%v; the proxy's log:\n%s", err, p.Log())
	}
}

// Kill ends the process with SIGKILL, and waits until it is gone.
func (p *Proxy) Kill() {
	p.tb.Helper()
	p.Signal(os.Kill)
	p.Wait()
}

// Wait returns the exit code of the process, or -1 if a signal ended it.
func (p *Proxy) Wait() int {
	p.tb.Helper()
	select {
	case <-p.exited:
	case <-time.After(Patience):
		p.tb.Fatalf("the proxy did not exit:\n%s", p.Log())
	}
	return p.code
}

// Log returns what the process has written to standard error.
func (p *Proxy) Log() string { return p.log.String() }

// An output can be read while a process writes to it.
type output struct {
	mu  sync.Mutex
	buf bytes.Buffer // under mu
}

func (o *output) Write(p []byte) (int, error) {
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.buf.Write(p)
}

func (o *output) String() string {
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.buf.String()
}
