package bench

import (
	"bufio"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"testing"
)

const stockVariable = "BENCH_STOCK_PROXY"

// TestMain is also the stock proxy, so that it has a process of its own, as ours does.
func TestMain(m *testing.M) {
	upstream, err := url.Parse(os.Getenv(stockVariable))
	if err != nil || upstream.Host == "" {
		os.Exit(m.Run())
	}
	ln, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		log.Fatal(err)
	}
	proxy := httputil.NewSingleHostReverseProxy(upstream)
	proxy.Transport = &http.Transport{MaxIdleConnsPerHost: 1024} // with the default of 2, it would spend its time dialling
	fmt.Printf("listening on http://%s\n", ln.Addr())
	log.Fatal(http.Serve(ln, proxy))
}

func startUpstream(tb testing.TB) string {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		_, _ = io.Copy(io.Discard, r.Body)
		w.Header().Set("Content-Type", "application/json")
		w.WriteHeader(http.StatusCreated)
		_, _ = w.Write(receiptBody)
	}))
	tb.Cleanup(server.Close)
	return server.URL
}

func startStockProxy(tb testing.TB, upstream string) string {
	self, err := os.Executable()
	check(tb, err)
	cmd := exec.CommandContext(tb.Context(), self)
	cmd.Env = append(os.Environ(), stockVariable+"="+upstream)
	return listening(tb, cmd)[0]
}

// startProxy builds and runs the real program, with no line in its log for each request.
func startProxy(tb testing.TB, upstream string, flags ...string) (addrs []string) {
	return listening(tb, proxyCommand(tb, buildProgram(tb), upstream, append(flags, "--log-level=warn")...))
}

func buildProgram(tb testing.TB) string {
	program := filepath.Join(tb.TempDir(), "onceward.exe")
	build := exec.CommandContext(tb.Context(), "go", "build", "-o", program, "./cmd/onceward")
	build.Dir, build.Stderr = "..", os.Stderr
	check(tb, build.Run())
	return program
}

func proxyCommand(tb testing.TB, program, upstream string, flags ...string) *exec.Cmd {
	args := []string{"proxy", "--listen=127.0.0.1:0", "--upstream=" + upstream}
	return exec.CommandContext(tb.Context(), program, append(args, flags...)...)
}

// listening starts a server, and returns the addresses that it prints.
func listening(tb testing.TB, cmd *exec.Cmd) []string {
	cmd.Stderr = os.Stderr
	out, err := cmd.StdoutPipe()
	check(tb, err)
	check(tb, cmd.Start())
	tb.Cleanup(func() { _ = cmd.Wait() })
	printed := make([]byte, 1024)
	n, err := out.Read(printed)
	check(tb, err)
	return regexp.MustCompile(`127\.0\.0\.1:\d+`).FindAllString(string(printed[:n]), -1)
}

// A caller is one connection. It is leaner than http.Client, whose cost would hide a proxy's.
type caller struct {
	conn net.Conn
	in   *bufio.Reader
}

func dial(tb testing.TB, addr string) *caller {
	conn, err := net.Dial("tcp", addr)
	check(tb, err)
	tb.Cleanup(func() { conn.Close() })
	return &caller{conn, bufio.NewReader(conn)}
}

// order takes extra header lines, each with its CRLF.
func (c *caller) order(key, extra string) error {
	_, err := fmt.Fprintf(c.conn, "POST /orders HTTP/1.1\r\nHost: shop\r\nContent-Type: application/json\r\n"+
		"Idempotency-Key: %s\r\n%sContent-Length: %d\r\n\r\n%s", key, extra, len(orderBody), orderBody)
	if err != nil {
		return err
	}
	return c.awaitSuccess()
}

func (c *caller) awaitSuccess() error {
	res, err := http.ReadResponse(c.in, nil)
	if err != nil {
		return err
	}
	if _, err = io.Copy(io.Discard, res.Body); err == nil && res.StatusCode/100 != 2 {
		err = fmt.Errorf("the answer was %s", res.Status)
	}
	return err
}
