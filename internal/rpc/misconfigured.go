package rpc

import "context"

// Misconfigured logs why an interceptor cannot guard a request, and refuses it.
func (s *Server) Misconfigured(ctx context.Context, r Request, cause error) Answer {
	s.guard.Logger().ErrorContext(ctx, "rpc: a call cannot be guarded", "method", r.Method, "error", cause)
	return misconfigured.answer()
}
