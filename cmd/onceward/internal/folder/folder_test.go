package folder

import (
	"context"
	"errors"
	"io"
	"net"
	"os"
	"os/user"
	"strings"
	"testing"
	"time"
)

func TestURLIsTakenApart(t *testing.T) {
	for name, want := range map[string]location{
		"hdfs://namenode:8020/events":         {"", "namenode:8020", "/events"},
		"HDFS://ann@namenode:8020//a/b/":      {"ann", "namenode:8020", "/a/b"},
		"hdfs://[::1]:9000/with space/%3F%23": {"", "[::1]:9000", "/with space/?#"},
	} {
		if got, err := parseHDFS(name); got != want || err != nil {
			t.Errorf("%s gives %+v and %v, want %+v", name, got, err, want)
		}
	}
}

func TestBadURLIsExplainedAndNotQuoted(t *testing.T) {
	for name, want := range map[string]string{
		"hdfs:events":                       "no host",
		"hdfs:///events":                    "no host",
		"hdfs://:8020/events":               "no host",
		"hdfs://namenode/events":            "port",
		"hdfs://namenode:0/events":          "port",
		"hdfs://namenode:65536/events":      "port",
		"hdfs://namenode:rpc/events":        "malformed",
		"hdfs://one,two:8020/events":        "more than one host",
		"hdfs://namenode:8020":              "no path",
		"hdfs://namenode:8020/events?x=1":   "no parameters",
		"hdfs://namenode:8020/events#":      "no parameters",
		"hdfs://namenode:8020/events\r":     "malformed",
		"hdfs://ann:secret@namenode:8020/e": "password",
		"hdfs://ann:secret@namenode:1/%zz":  "malformed",
	} {
		_, err := parseHDFS(name)
		if !errors.Is(err, ErrInvalid) || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "secret") {
			t.Errorf("%q gives %v, want %q", name, err, want)
		}
	}
}

func TestUserIsFromTheURLThenTheEnvironmentThenTheSystem(t *testing.T) {
	current, err := user.Current()
	if err != nil {
		t.Skip(err)
	}
	for _, c := range []struct{ url, env, want string }{{"ann", "bob", "ann"}, {"", "bob", "bob"}, {"", "", current.Username}} {
		t.Setenv("HADOOP_USER_NAME", c.env)
		if got, err := (location{user: c.url}).actingUser(); got != c.want || err != nil {
			t.Errorf("%+v gives %q and %v", c, got, err)
		}
	}
}

// serve answers one connection, and returns a URL that leads to it.
func serve(t *testing.T, answer func(net.Conn)) string {
	t.Helper()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { listener.Close() })
	go func() {
		if conn, err := listener.Accept(); err == nil {
			defer conn.Close()
			answer(conn)
		}
	}()
	return "hdfs://ann@" + listener.Addr().String() + "/events"
}

func TestWaitForASilentServerEndsWithTheContext(t *testing.T) {
	interrupted := errors.New("interrupted")
	ctx, interrupt := context.WithCancelCause(t.Context())
	defer interrupt(nil)
	gaveUp := make(chan error, 1)
	url := serve(t, func(conn net.Conn) {
		_, _ = conn.Read(make([]byte, 1))
		interrupt(interrupted)
		_ = conn.SetReadDeadline(time.Now().Add(connectTimeout))
		_, err := io.Copy(io.Discard, conn)
		gaveUp <- err
	})
	if _, err := Open(ctx, url, false); !errors.Is(err, interrupted) {
		t.Errorf("got %v, want %v", err, interrupted)
	}
	if errors.Is(<-gaveUp, os.ErrDeadlineExceeded) {
		t.Error("the client waited until the server hung up")
	}
}

func TestServerThatHangsUpIsNamed(t *testing.T) {
	_, err := Open(t.Context(), serve(t, func(net.Conn) {}), false)
	if err == nil || errors.Is(err, ErrInvalid) || !strings.HasPrefix(err.Error(), "the NameNode at 127.0.0.1:") {
		t.Errorf("got %v", err)
	}
}
