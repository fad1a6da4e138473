package testserver

import (
	"fmt"
	"strings"
	"testing"
)

// PgBouncer starts a pooler in transaction mode before a server from [Postgres]. It has
// four server connections, and takes them in turn. Its URL turns off pgx's named statements.
func PgBouncer(tb testing.TB, postgres *Server) *Server {
	tb.Helper()
	s := Start(tb, Spec{
		Program: "pgbouncer", Package: "pgbouncer", Ready: "process up", Unprivileged: true,
		Args: func(s *Server) []string {
			return []string{s.WriteFile("pgbouncer.ini", fmt.Sprintf(`[databases]
postgres = host=127.0.0.1 port=%s user=postgres
[pgbouncer]
listen_addr = 127.0.0.1
listen_port = %s
unix_socket_dir =
auth_type = any
pool_mode = transaction
default_pool_size = 4
server_round_robin = 1
`, postgres.Port, s.Port))}
		},
	})
	s.URL = strings.Replace(postgres.URL, postgres.Addr, s.Addr, 1) + "&default_query_exec_mode=exec"
	s.DSN = s.URL
	return s
}
