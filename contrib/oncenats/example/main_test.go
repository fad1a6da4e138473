package main

import (
	"strings"
	"testing"

	"github.com/onceward/onceward/internal/testserver"
)

func TestRun(t *testing.T) {
	const want = `handled order-1
handled order-2
skipped order-1
skipped order-2
skipped order-1
handled order-3
duplicates: 3
`
	server := testserver.NATS(t)
	for range 2 { // one run leaves nothing that changes the next
		var out strings.Builder
		if err := run(server.Addr, &out); err != nil || out.String() != want {
			t.Fatalf("got %v, and:\n%s", err, &out)
		}
	}
}
