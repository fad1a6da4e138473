package admit

import (
	"net/http"

	"github.com/onceward/onceward/internal/problem"
)

// A Scope is the middleware's scope for a proxy, which has no authentication before it.
type Scope struct {
	// Of returns who sent a request, or "" if it does not say, or the answer that refuses it.
	Of func(*http.Request) (string, *problem.Problem)
	// Perishable says that Of needs what a stored request loses: a fresh token, or its connection.
	Perishable bool
}

// ScopeOption returns the oncehttp.Option that sets s. Package oncehttp sets it.
var ScopeOption func(s Scope) any

// A Keeper is the Gate of a request that was accepted earlier, and has been stored since.
// Under a perishable scope, the request's caller is the one that it had then.
type Keeper interface {
	// AcceptedKey returns the Key of the Request that was accepted.
	AcceptedKey() string
}
