package main

import (
	"os"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kfake"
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
	addr := os.Getenv("ONCEWARD_TEST_KAFKA")
	if addr == "" {
		cluster, err := kfake.NewCluster(kfake.NumBrokers(1))
		if err != nil {
			t.Fatal(err)
		}
		defer cluster.Close()
		addr = cluster.ListenAddrs()[0]
	}
	for range 2 { // one run leaves nothing that changes the next
		var out strings.Builder
		if err := run(addr, &out); err != nil || out.String() != want {
			t.Fatalf("got %v, and:\n%s", err, &out)
		}
	}
}
