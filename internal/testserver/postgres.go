package testserver

import (
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
)

// Postgres starts a PostgreSQL server with settings such as "max_connections=200".
// The user and the database are both "postgres", and there is no password.
func Postgres(tb testing.TB, settings ...string) *Server {
	tb.Helper()
	program := postgresProgram(tb)
	s := Start(tb, Spec{
		Program: program, Package: "postgresql", Unprivileged: true,
		Ready: "database system is ready to accept connections",
		// Unlike SIGKILL, this takes its children and shared memory along. It
		// saves nothing either, so the next start recovers from the log.
		Crash: syscall.SIGQUIT,
		Setup: func(s *Server) {
			s.Run(filepath.Join(filepath.Dir(program), "initdb"),
				"-D", s.path("data"), "-A", "trust", "-U", "postgres", "-E", "UTF8", "--no-sync")
		},
		Args: func(s *Server) []string {
			args := []string{"-D", s.path("data"), "-h", loopback, "-p", s.Port, "-k", s.Dir}
			for _, setting := range settings {
				args = append(args, "-c", setting)
			}
			return args
		},
	})
	s.URL = "postgres://postgres@" + s.Addr + "/postgres?sslmode=disable"
	s.DSN = s.URL
	return s
}

// postgresProgram asks pg_config, because Debian keeps the server off PATH.
func postgresProgram(tb testing.TB) string {
	tb.Helper()
	if dir, err := exec.Command("pg_config", "--bindir").Output(); err == nil {
		if path, err := exec.LookPath(filepath.Join(strings.TrimSpace(string(dir)), "postgres")); err == nil {
			return path
		}
	}
	return Find(tb, "postgres", "postgresql")
}
