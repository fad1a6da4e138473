// Package testserver starts real servers for tests. Each is private to its test:
// it has a temporary folder, listens on loopback, and is stopped by process id.
package testserver

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"
)

// patience bounds each wait for a server.
const patience = time.Minute

// A Spec says how to run a server.
type Spec struct {
	// Program is a path, or a name for [Find]. Package says where to get it.
	Program, Package string
	// Setup, if set, prepares s.Dir, once.
	Setup func(s *Server)
	// Args returns the program's arguments, and may write its configuration. It
	// is called again with other ports if one turns out to be taken.
	Args func(s *Server) []string
	// Env, if set, returns what to add to the environment of each command.
	Env func(s *Server) []string
	// Ready is what the program prints once it serves. A port that answers would
	// prove less: it could be another test's.
	Ready string
	// StartTime is how long it may take to be ready. The default is a minute.
	StartTime time.Duration
	// ExtraPorts is how many ports it needs besides the one in Addr.
	ExtraPorts int
	// Unprivileged runs it as "nobody" if the test runs as root.
	Unprivileged bool
	// Crash is the signal that ends it with nothing saved. The default is SIGKILL.
	Crash os.Signal
}

// A Server is a running server, which ends with its test. Call its methods from
// one goroutine at a time.
type Server struct {
	// Addr is its host and port, and Port the port alone.
	Addr, Port string
	// ExtraPorts are those that its Spec asked for.
	ExtraPorts []string
	// Dir is its own folder.
	Dir string
	// URL names it as a store, with a database that exists.
	URL string
	// DSN is what a database's driver takes.
	DSN string
	// Nodes are the members of a cluster, of which this is the first.
	Nodes []*Server

	tb      testing.TB
	spec    Spec
	args    []string
	process *process // nil while it is down
}

// Start starts a server and waits until it is ready. Under -short it skips the test.
func Start(tb testing.TB, spec Spec) *Server {
	tb.Helper()
	if testing.Short() {
		tb.Skip("-short starts no server")
	}
	spec.Program = Find(tb, spec.Program, spec.Package)
	if spec.Crash == nil {
		spec.Crash = os.Kill
	}
	// The path of tb.TempDir is too long for a socket, and closed to other users.
	dir, err := os.MkdirTemp("", "testserver")
	check(tb, err)
	tb.Cleanup(func() { check(tb, os.RemoveAll(dir)) })
	if spec.Unprivileged {
		check(tb, giveAway(dir))
	}
	s := &Server{Dir: dir, tb: tb, spec: spec}
	tb.Cleanup(s.Kill)
	if spec.Setup != nil {
		spec.Setup(s)
	}
	s.launch(func() {
		ports := freePorts(tb, 1+spec.ExtraPorts)
		s.Addr, s.Port, s.ExtraPorts = loopback+":"+ports[0], ports[0], ports[1:]
		s.args = spec.Args(s)
	})
	return s
}

// launch calls prepare and starts the process, again if it found a port taken.
func (s *Server) launch(prepare func()) {
	s.tb.Helper()
	for attempt := 1; ; attempt++ {
		prepare()
		var err error
		s.process, err = spawn(s.command(s.spec.Program, s.args), s.logPath())
		check(s.tb, err)
		if err = s.awaitReady(); err == nil {
			return
		}
		s.Kill()
		if attempt == 10 || !strings.Contains(s.Log(), "already in use") {
			s.tb.Fatalf("%s %v:\n%s", s.spec.Program, err, s.Log())
		}
		time.Sleep(50 * time.Millisecond)
	}
}

func (s *Server) awaitReady() error {
	deadline := time.After(cmp.Or(s.spec.StartTime, patience))
	for !strings.Contains(s.Log(), s.spec.Ready) {
		select {
		case <-s.process.exited:
			return errors.New("exited")
		case <-deadline:
			return fmt.Errorf("did not print %q", s.spec.Ready)
		case <-time.After(5 * time.Millisecond):
		}
	}
	return nil
}

// Kill crashes the server, if it is up, and waits until it is gone.
func (s *Server) Kill() {
	s.tb.Helper()
	if p := s.process; p != nil {
		s.process = nil
		check(s.tb, p.end(s.spec.Crash))
	}
}

// Restart kills the server, if it is up, and starts it on the same ports and data.
func (s *Server) Restart() {
	s.tb.Helper()
	s.Kill()
	s.launch(func() {})
}

// Pause freezes a running server. Connections still open, but nothing is answered.
func (s *Server) Pause() {
	s.tb.Helper()
	check(s.tb, freeze(s.process.pid()))
}

// Resume undoes Pause.
func (s *Server) Resume() {
	s.tb.Helper()
	check(s.tb, thaw(s.process.pid()))
}

// Run runs a tool in the server's folder and as its user, and returns its output.
func (s *Server) Run(program string, args ...string) string {
	s.tb.Helper()
	out, err := s.command(Find(s.tb, program, s.spec.Package), args).CombinedOutput()
	if err != nil {
		s.tb.Fatalf("%s: %v:\n%s", program, err, out)
	}
	return string(out)
}

// WriteFile puts a file in the server's folder, and returns its path.
func (s *Server) WriteFile(name, content string) string {
	s.tb.Helper()
	path := s.path(name)
	check(s.tb, os.WriteFile(path, []byte(content), 0o600))
	if s.spec.Unprivileged {
		check(s.tb, giveAway(path))
	}
	return path
}

// Log returns what the server has printed since it last started.
func (s *Server) Log() string {
	s.tb.Helper()
	log, err := os.ReadFile(s.logPath())
	check(s.tb, err)
	return string(log)
}

func (s *Server) path(name string) string { return filepath.Join(s.Dir, name) }

func (s *Server) logPath() string { return s.path("output.log") }

func (s *Server) command(program string, args []string) *exec.Cmd {
	s.tb.Helper()
	cmd := exec.Command(program, args...)
	cmd.Dir = s.Dir
	cmd.Env = append(cmd.Environ(), "LC_ALL=C") // logs are read in English
	if s.spec.Env != nil {
		cmd.Env = append(cmd.Env, s.spec.Env(s)...)
	}
	check(s.tb, confine(cmd, s.spec.Unprivileged))
	return cmd
}

func check(tb testing.TB, err error) {
	tb.Helper()
	if err != nil {
		tb.Fatal(err)
	}
}
