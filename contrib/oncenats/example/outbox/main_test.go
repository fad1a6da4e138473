package main

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/onceward/onceward/internal/testserver"
)

func TestCommittedOrdersAreShippedOnce(t *testing.T) {
	const want = `accepted order-1
accepted order-1
refused order-2
accepted order-3
the stream held 3 messages
shipped order-1, order-3
`
	server := testserver.NATS(t)
	program := testserver.Find(t, "nats-server", "nats-server")
	t.Setenv("PATH", filepath.Dir(program)+string(os.PathListSeparator)+os.Getenv("PATH"))
	for _, addr := range []string{server.Addr, ""} {
		var out strings.Builder
		if err := run(addr, &out); err != nil || out.String() != want {
			t.Errorf("with -addr %q, got %v, and:\n%s", addr, err, &out)
		}
	}
}
