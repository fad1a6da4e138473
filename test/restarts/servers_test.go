package restarts

import (
	"context"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"os/signal"
	"path/filepath"
	"syscall"
	"testing"
	"time"

	"github.com/onceward/onceward/internal/testserver"
	"github.com/onceward/onceward/test/harness"
)

// addrVariable makes the test binary a Go server at that address.
const addrVariable = "RESTARTS_SERVE"

func TestMain(m *testing.M) {
	if addr := os.Getenv(addrVariable); addr != "" {
		if err := serveOrders(addr); err != nil {
			fmt.Println(err)
			os.Exit(1)
		}
		return
	}
	os.Exit(harness.SlowMain(m))
}

// serveOrders is the Go counterpart of the programs in testdata.
func serveOrders(addr string) error {
	ctx, stop := signal.NotifyContext(context.Background(), syscall.SIGTERM)
	defer stop()
	ledger, err := os.OpenFile("ledger", os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600)
	if err != nil {
		return err
	}
	ln, err := new(net.ListenConfig).Listen(ctx, "tcp", addr)
	if err != nil {
		return err
	}
	server := &http.Server{Handler: http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		order, err := io.ReadAll(r.Body)
		if err != nil {
			panic(http.ErrAbortHandler)
		}
		fmt.Fprintf(ledger, "%s\n", order)
		time.Sleep(5 * time.Millisecond)
		w.WriteHeader(http.StatusCreated)
		_, _ = w.Write(order)
	})}
	go func() { _ = server.Serve(ln) }()
	fmt.Println("serving")
	<-ctx.Done()
	return server.Shutdown(context.Background())
}

// startGraceful starts a server whose Kill and Restart send SIGTERM. They fail the test if
// it does not exit.
func startGraceful(t *testing.T, spec testserver.Spec) *testserver.Server {
	t.Helper()
	spec.Crash = syscall.SIGTERM
	return testserver.Start(t, spec)
}

func goServer(t *testing.T) *testserver.Server {
	t.Helper()
	self, err := os.Executable()
	check(t, err)
	return startGraceful(t, testserver.Spec{
		Program: self, Ready: "serving",
		Args: func(*testserver.Server) []string { return nil },
		Env:  func(s *testserver.Server) []string { return []string{addrVariable + "=" + s.Addr} },
	})
}

func express(t *testing.T) *testserver.Server {
	t.Helper()
	modules := absolute(t, "../../js/node_modules")
	if _, err := os.Stat(filepath.Join(modules, "express")); err != nil && os.Getenv("CI") != "true" {
		t.Skip("Express is missing: run npm ci in js, or scripts/test")
	}
	return startGraceful(t, testserver.Spec{
		Program: "node", Package: "nodejs", Ready: "serving",
		Args: func(s *testserver.Server) []string { return []string{absolute(t, "testdata/orders.cjs"), s.Port} },
		Env:  func(*testserver.Server) []string { return []string{"NODE_PATH=" + modules} },
	})
}

func gunicorn(flags ...string) func(*testing.T) *testserver.Server {
	return func(t *testing.T) *testserver.Server {
		t.Helper()
		return python(t, "gunicorn", "Booting worker", func(s *testserver.Server) []string {
			return append([]string{"orders:wsgi", "--bind", s.Addr}, flags...)
		})
	}
}

func uvicorn(t *testing.T) *testserver.Server {
	t.Helper()
	return python(t, "uvicorn", "Uvicorn running", func(s *testserver.Server) []string {
		return []string{"orders:asgi", "--host", "127.0.0.1", "--port", s.Port, "--lifespan", "off", "--no-access-log"}
	})
}

func python(t *testing.T, program, ready string, args func(*testserver.Server) []string) *testserver.Server {
	t.Helper()
	app, err := os.ReadFile("testdata/orders.py")
	check(t, err)
	return startGraceful(t, testserver.Spec{
		Program: program, Package: program, Ready: ready, Args: args,
		Setup: func(s *testserver.Server) { s.WriteFile("orders.py", string(app)) },
		// gunicorn keeps a control socket in one of these.
		Env: func(s *testserver.Server) []string { return []string{"HOME=" + s.Dir, "XDG_RUNTIME_DIR=" + s.Dir} },
	})
}

func absolute(t *testing.T, path string) string {
	t.Helper()
	path, err := filepath.Abs(path)
	check(t, err)
	return path
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
