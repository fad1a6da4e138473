package oncehttp

import (
	"net/http"

	"github.com/onceward/onceward/internal/admit"
	"github.com/onceward/onceward/internal/caller"
	"github.com/onceward/onceward/internal/problem"
)

// Scope gives each caller keys of its own. fn returns who the caller is, and
// must use only what has been authenticated: whoever presents a scope and a key
// gets that response. Only a digest of the scope is stored.
//
// Without a scope, or where fn returns "", a key is bound to the request's
// credentials, and other credentials get 422.
func Scope(fn func(*http.Request) string) Option {
	if fn == nil {
		return scopeOption(admit.Scope{})
	}
	return scopeOption(admit.Scope{Of: func(r *http.Request) (string, *problem.Problem) { return fn(r), nil }})
}

func scopeOption(s admit.Scope) Option { return option(func(c *config) { c.scope = s }) }

func init() { admit.ScopeOption = func(s admit.Scope) any { return scopeOption(s) } }

// findCaller sets x.caller. If it returns false, the request has been dealt with.
func (x *exchange) findCaller(gate admit.Gate) bool {
	if x.scope.Of == nil {
		return true
	}
	if keeper, ok := gate.(admit.Keeper); ok && x.scope.Perishable {
		_, x.caller = SplitKey(keeper.AcceptedKey())
		if x.caller == "" { // it was accepted before there was a scope
			x.result.Outcome = admit.Withheld
		}
		return x.caller != ""
	}
	scope, refusal := x.scope.Of(x.r)
	if refusal != nil {
		x.refuse(*refusal)
		return false
	}
	x.caller = caller.Of(scope)
	return true
}
