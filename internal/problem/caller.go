package problem

import (
	"fmt"
	"net/http"
)

// CallerUnknown is for a request that does not prove who sent it. why is a clause, such as "the token has expired".
func CallerUnknown(why string) Problem {
	return New("caller-unknown", http.StatusUnauthorized, false, "Caller unknown",
		fmt.Sprintf("The caller is not known, since %s. This try did not run, but an earlier one may have: "+
			"send it with valid credentials and the same key.", why))
}

// CallerUnverified is for a token that may be good, and whose signing key cannot be had.
var CallerUnverified = New("caller-unverified", http.StatusServiceUnavailable, true, "Token cannot be checked",
	"The keys that verify the token are not available, so the request did not run. Retry with the same key.")
