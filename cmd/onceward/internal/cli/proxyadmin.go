package cli

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"net"
	"net/netip"
	"os"
	"strings"
	"sync"

	"github.com/onceward/onceward"
	"github.com/onceward/onceward/cmd/onceward/internal/admin"
)

// The token has no flag, since any user of a machine can read a command line.
const tokenVariable = "ONCEWARD_ADMIN_TOKEN"

func (f *proxyFlags) checkAdmin() error {
	switch {
	case f.admin == "" && (f.adminTokenFile != "" || len(f.adminHosts) > 0):
		return errors.New("--admin-token-file and --admin-host need --admin")
	case f.admin != "" && !isAddress(f.admin):
		return fmt.Errorf("--admin %q: want HOST:PORT, such as 127.0.0.1:9090", f.admin)
	case strings.ContainsAny(strings.Join(f.adminHosts, ""), "/*"):
		return errors.New("--admin-host takes a host's name, such as onceward.internal")
	default:
		return nil
	}
}

func (f *proxyFlags) adminToken() (string, error) {
	token := os.Getenv(tokenVariable)
	if f.adminTokenFile == "" {
		return strings.TrimSpace(token), nil
	}
	if token != "" {
		return "", usageError("give --admin-token-file or %s, not both", tokenVariable)
	}
	text, err := os.ReadFile(f.adminTokenFile)
	if pathErr, ok := errors.AsType[*fs.PathError](err); ok {
		return "", usageError("--admin-token-file: %w", pathErr.Err) // the path may be the token, given by mistake
	}
	if token = strings.Trim(string(text), " \t\r\n\ufeff"); token == "" {
		return "", usageError("--admin-token-file: the file is empty")
	}
	return token, nil
}

// A console is the admin server, which listens before the store is opened.
type console struct {
	admin.Config
	listener net.Listener
}

// listenAdmin returns nil without --admin.
func (f *proxyFlags) listenAdmin(ctx context.Context) (*console, error) {
	if f.admin == "" {
		return nil, nil
	}
	token, err := f.adminToken()
	if err != nil {
		return nil, err
	}
	addr, err := net.ResolveTCPAddr("tcp", f.admin)
	if err != nil {
		return nil, usageError("--admin: %w", err)
	}
	c := &console{Config: admin.Config{Access: admin.Access{Token: token, Hosts: f.adminHosts}, Meter: admin.NewMeter()}}
	if err := c.Check(addr); err != nil {
		return nil, usageError("--admin: %w: use --admin-token-file or %s", err, tokenVariable)
	}
	if host, _, _ := net.SplitHostPort(f.admin); token != "" && host != "" {
		if _, err := netip.ParseAddr(host); err != nil {
			c.Hosts = append(c.Hosts, host)
		}
	}
	c.listener, err = new(net.ListenConfig).Listen(ctx, "tcp", addr.String())
	return c, err
}

// start serves past the end of ctx, so that a drain can be watched.
func (c *console) start(ctx context.Context, g *onceward.Guard, queue admin.Queue) (stop func()) {
	c.Guard, c.Queue, c.Stopping = g, queue, ctx.Done()
	ctx, cancel := context.WithCancel(context.WithoutCancel(ctx))
	var serving sync.WaitGroup
	serving.Go(func() {
		if err := admin.Serve(ctx, c.listener, c.Config); err != nil {
			g.Logger().ErrorContext(ctx, "the admin server has stopped", "error", err)
		}
	})
	return func() {
		cancel()
		serving.Wait()
	}
}
