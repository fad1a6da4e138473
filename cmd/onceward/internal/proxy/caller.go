package proxy

import (
	"net/http/httputil"

	"github.com/onceward/onceward"
	"github.com/onceward/onceward/oncehttp"
)

// callerHeader has the digest by which a reconcile question names the caller.
const callerHeader = "Onceward-Caller"

// setCaller leaves the upstream no callerHeader but the proxy's own.
func setCaller(r *httputil.ProxyRequest) {
	r.Out.Header.Del(callerHeader)
	r.Out.Header.Del("Onceward_Caller") // CGI and WSGI servers can read it as the same header
	if call := onceward.CallFrom(r.In.Context()); call != nil {
		if _, caller := oncehttp.SplitKey(call.Key()); caller != "" {
			r.Out.Header.Set(callerHeader, caller)
		}
	}
}
