//go:build unix

package testserver_test

import (
	"errors"
	"net"
	"os"
	"testing"
	"time"

	"github.com/onceward/onceward/internal/testserver"
)

const (
	soon  = 30 * time.Second       // for what must happen
	never = 100 * time.Millisecond // for what must not
)

func dial(t *testing.T, addr string) net.Conn {
	t.Helper()
	conn, err := net.Dial("tcp", addr)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { conn.Close() })
	return conn
}

func ask(conn net.Conn, request string, wait time.Duration) (string, error) {
	_ = conn.SetDeadline(time.Now().Add(wait))
	if _, err := conn.Write([]byte(request)); err != nil {
		return "", err
	}
	buf := make([]byte, 256)
	n, err := conn.Read(buf)
	return string(buf[:n]), err
}

func TestServersPauseDieAndReturn(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		start func(testing.TB, ...string) *testserver.Server
		hello string
	}{
		"Redis":      {testserver.Redis, "PING\r\n"},
		"Valkey":     {testserver.Valkey, "PING\r\n"},
		"Cluster":    {testserver.RedisCluster, "PING\r\n"},
		"PostgreSQL": {testserver.Postgres, "\x00\x00\x00\x08\x04\xd2\x16\x2f"}, // SSLRequest
		"MariaDB":    {testserver.MariaDB, ""},                                  // it speaks first
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s := c.start(t)
			s.Pause()
			conn := dial(t, s.Addr)
			if got, err := ask(conn, c.hello, never); !errors.Is(err, os.ErrDeadlineExceeded) {
				t.Fatalf("paused, it answered %q, %v", got, err)
			}
			s.Resume()
			if _, err := ask(conn, "", soon); err != nil {
				t.Fatalf("resumed: %v", err)
			}
			s.Pause()
			s.Kill()
			if _, err := net.Dial("tcp", s.Addr); err == nil {
				t.Fatal("killed, it still listens")
			}
			s.Restart()
			if _, err := ask(dial(t, s.Addr), c.hello, soon); err != nil {
				t.Fatalf("restarted: %v", err)
			}
		})
	}
}

func TestStartMovesOnFromATakenPort(t *testing.T) {
	t.Parallel()
	var taken string
	s := testserver.Start(t, testserver.Spec{
		Program: "redis-server", Package: "redis-server", Ready: "Ready to accept connections",
		Args: func(s *testserver.Server) []string {
			// A process that another test is starting can hold the port for a moment, and then let it go.
			for deadline := time.Now().Add(soon); taken == "" && time.Now().Before(deadline); time.Sleep(time.Millisecond) {
				if l, err := net.Listen("tcp", s.Addr); err == nil {
					taken = s.Addr
					t.Cleanup(func() { l.Close() })
				}
			}
			return []string{"--bind", "127.0.0.1", "--port", s.Port, "--save", ""}
		},
	})
	if got, err := ask(dial(t, s.Addr), "PING\r\n", soon); got != "+PONG\r\n" || taken == "" || s.Addr == taken {
		t.Fatalf("%s answered %q, %v; %s was taken", s.Addr, got, err, taken)
	}
}

func TestRelayLosesWhatItIsToldTo(t *testing.T) {
	t.Parallel()
	relay := testserver.StartRelay(t, testserver.Redis(t).Addr)
	count := func(conn net.Conn, want string) {
		t.Helper()
		if got, err := ask(conn, "INCR n\r\n", soon); got != want || errors.Is(err, os.ErrDeadlineExceeded) {
			t.Fatalf("got %q, %v; want %q", got, err, want)
		}
	}
	conn := dial(t, relay.Addr)
	count(conn, ":1\r\n")
	relay.DropReplies(1)
	count(conn, "")
	conn = dial(t, relay.Addr)
	count(conn, ":3\r\n") // the request got through

	relay.DropRepliesTo("DECR", 1)
	count(conn, ":4\r\n")
	if got, err := ask(conn, "DECR n\r\n", soon); err == nil {
		t.Fatalf("the reply %q got through", got)
	}

	conn = dial(t, relay.Addr)
	relay.BlackHole()
	for _, conn := range []net.Conn{dial(t, relay.Addr), conn} {
		if got, err := ask(conn, "INCR n\r\n", never); !errors.Is(err, os.ErrDeadlineExceeded) {
			t.Fatalf("a black hole answered %q, %v", got, err)
		}
	}
	relay.Heal()
	count(dial(t, relay.Addr), ":4\r\n") // those did not

	relay.Cut()
	count(conn, "")
}
