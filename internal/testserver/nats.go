package testserver

import "testing"

// NATS starts a NATS server with JetStream.
func NATS(tb testing.TB) *Server {
	tb.Helper()
	s := Start(tb, Spec{
		Program: "nats-server", Package: "nats-server", Ready: "Server is ready",
		Args: func(s *Server) []string { return []string{"-a", loopback, "-p", s.Port, "-js", "-sd", s.Dir} },
	})
	s.URL = "nats://" + s.Addr
	return s
}
