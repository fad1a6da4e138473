package testserver

import (
	"os/exec"
	"slices"
	"strings"
	"testing"
)

// MySQL starts a MySQL server with options such as "--max-connections=200".
// The user is "root", with no password, and the database is "onceward".
func MySQL(tb testing.TB, options ...string) *Server {
	tb.Helper()
	const pkg = "mysql-server (8.4, from conda-forge)"
	program := find(tb, pkg, slices.DeleteFunc(append(installed(tb, "mysqld"), "mysqld", "/usr/local/mysql/bin/mysqld"), isMariaDB))
	common := func(s *Server) []string {
		return []string{
			"--no-defaults", "--datadir=" + s.path("data"), "--tmpdir=" + s.Dir,
			"--user=root", // ignored for other users; "nobody" may be unable to reach the program
			"--innodb-redo-log-capacity=16M", "--performance-schema=OFF",
		}
	}
	s := Start(tb, Spec{
		Program: program, Package: pkg,
		Ready: "mysqld: ready for connections",
		Setup: func(s *Server) {
			s.Run(program, append(common(s), "--initialize-insecure")...)
		},
		Args: func(s *Server) []string {
			script := s.WriteFile("init.sql", "CREATE DATABASE IF NOT EXISTS onceward;\n")
			args := append(common(s), "--bind-address="+loopback, "--port="+s.Port, "--socket="+s.path("s"), "--mysqlx=OFF", "--init-file="+script)
			return append(args, options...)
		},
	})
	s.URL = "mysql://root@" + s.Addr + "/onceward"
	s.DSN = "root@tcp(" + s.Addr + ")/onceward"
	return s
}

// isMariaDB reports whether a mysqld is the one that MariaDB installs.
func isMariaDB(path string) bool {
	version, _ := exec.Command(path, "--no-defaults", "--version").Output()
	return strings.Contains(string(version), "MariaDB")
}
