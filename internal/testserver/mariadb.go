package testserver

import "testing"

// MariaDB starts a MariaDB server with options such as "--max-connections=200".
// The user is "root", with no password, and the database is "onceward".
func MariaDB(tb testing.TB, options ...string) *Server {
	tb.Helper()
	// Servers that share a tmpdir delete each other's temporary tables.
	folders := func(s *Server) []string {
		return []string{"--no-defaults", "--datadir=" + s.path("data"), "--tmpdir=" + s.Dir}
	}
	s := Start(tb, Spec{
		Program: "mariadbd", Package: "mariadb-server", Unprivileged: true,
		Ready: "ready for connections",
		Setup: func(s *Server) {
			s.Run("mariadb-install-db", append(folders(s), "--auth-root-authentication-method=normal", "--skip-test-db")...)
		},
		Args: func(s *Server) []string {
			script := s.WriteFile("init.sql", "CREATE DATABASE IF NOT EXISTS onceward;\n")
			args := append(folders(s), "--bind-address="+loopback, "--port="+s.Port, "--socket="+s.path("s"), "--init-file="+script)
			return append(args, options...)
		},
	})
	s.URL = "mysql://root@" + s.Addr + "/onceward"
	s.DSN = "root@tcp(" + s.Addr + ")/onceward"
	return s
}
