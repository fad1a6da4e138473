package problem

import "net/http"

// Overloaded is for a request that found no room in the middleware's memory.
var Overloaded = New("overloaded", http.StatusServiceUnavailable, true, "Server overloaded",
	"The server has no room for this request at the moment, and did not run it. Retry with the same key.")
