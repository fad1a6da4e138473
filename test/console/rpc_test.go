package console

import (
	"net/http/httptest"
	"testing"

	"github.com/onceward/onceward"
	"github.com/onceward/onceward/console"
	"github.com/onceward/onceward/internal/rpcreply"
	"github.com/onceward/onceward/store/memstore"
)

// startRPCConsole serves, to anyone, a console with calls of two RPC methods in doubt.
func startRPCConsole(t *testing.T) (url string) {
	t.Helper()
	g, err := onceward.New(memstore.New(), onceward.Logger(nil))
	must(t, err)
	for key, method := range map[string]string{"order-1": "Create", "order-2": "Create", "refund-1": "Refund"} {
		call, err := g.Begin(t.Context(), "rpc", key, onceward.Note(rpcreply.Note("/shop.v1.Orders/"+method)))
		must(t, err)
		call.Doubt("no answer")
	}
	ops, err := console.New(g, console.AllowAnyone())
	must(t, err)
	t.Cleanup(func() { must(t, ops.Close()) })
	server := httptest.NewServer(ops)
	t.Cleanup(server.Close)
	return server.URL + "/"
}
