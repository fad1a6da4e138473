package testserver

import (
	"math/rand/v2"
	"net"
	"strconv"
	"testing"
)

const loopback = "127.0.0.1"

// Ports come from below the range that the system gives to outgoing connections,
// one of which could otherwise take a server's port while it is down.
const firstPort, lastPort = 20000, 32767

// freePorts returns n different ports that were free a moment ago.
func freePorts(tb testing.TB, n int) []string {
	tb.Helper()
	var ports []string
	for attempt := 0; len(ports) < n; attempt++ {
		port := strconv.Itoa(firstPort + rand.N(lastPort-firstPort+1))
		l, err := net.Listen("tcp", loopback+":"+port)
		if err == nil {
			defer func() { _ = l.Close() }()
			ports = append(ports, port)
		} else if attempt > 100 {
			tb.Fatal(err)
		}
	}
	return ports
}

// FreeAddr returns a loopback address on which a test can start and stop a server of its own.
func FreeAddr(tb testing.TB) string {
	tb.Helper()
	return loopback + ":" + freePorts(tb, 1)[0]
}
