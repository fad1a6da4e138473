package setup

import (
	"context"
	"net"
	"net/netip"
	"os"
	"slices"
	"strings"
	"sync"

	"github.com/onceward/onceward"
	"github.com/onceward/onceward/cmd/onceward/internal/admin"
)

// TokenVariable holds the admin token. That has no flag, since any user of a machine can read a command line.
const TokenVariable = "ONCEWARD_ADMIN_TOKEN"

type adminSettings struct {
	admin, adminTokenFile string
	adminHosts            []string
}

func (p *Process) registerAdmin(f flags) {
	f.StringVar(&p.admin, "admin", "", "`ADDRESS` for health, metrics and the console; it needs a token except on loopback")
	f.StringVar(&p.adminTokenFile, "admin-token-file", "", "`FILE` with the token for metrics and the console (or set "+TokenVariable+")")
	f.StringSliceVar(&p.adminHosts, "admin-host", nil, "host `NAME` by which --admin is reached (repeatable)")
	f.reloaded("admin-token-file")
}

func (p *Process) assembleAdmin(gen *generation) error {
	dependent := "admin-host"
	if p.adminTokenFile != "" {
		dependent = "admin-token-file"
	}
	switch {
	case p.admin == "" && (p.adminTokenFile != "" || len(p.adminHosts) > 0):
		return mistake(dependent, "--admin-token-file and --admin-host need --admin")
	case p.admin == "":
		return nil
	case !isAddress(p.admin):
		return mistake("admin", "--admin %q: want HOST:PORT, such as 127.0.0.1:9090", p.admin)
	case strings.ContainsAny(strings.Join(p.adminHosts, ""), "/*"):
		return mistake("admin-host", "--admin-host takes a host's name, such as onceward.internal")
	}
	token, err := p.adminToken()
	if err != nil {
		return err
	}
	if gen.adminAddress, err = net.ResolveTCPAddr("tcp", p.admin); err != nil {
		return mistake("admin", "--admin: %w", err)
	}
	gen.access = admin.Access{Token: token, Hosts: slices.Clone(p.adminHosts)}
	if err := gen.access.Check(gen.adminAddress); err != nil {
		return mistake("admin", "--admin: %w: use --admin-token-file or %s", err, TokenVariable)
	}
	if host, _, _ := net.SplitHostPort(p.admin); token != "" && host != "" {
		if _, err := netip.ParseAddr(host); err != nil {
			gen.access.Hosts = append(gen.access.Hosts, host)
		}
	}
	return nil
}

func (p *Process) adminToken() (string, error) {
	const setting = "admin-token-file"
	token := os.Getenv(TokenVariable)
	if p.adminTokenFile == "" {
		return strings.TrimSpace(token), nil
	}
	if token != "" {
		return "", mistake(setting, "give --admin-token-file or %s, not both", TokenVariable)
	}
	text, err := readFile(setting, p.adminTokenFile)
	if err != nil {
		return "", err
	}
	if token = strings.Trim(string(text), " \t\r\n\ufeff"); token == "" {
		return "", mistake(setting, "--admin-token-file: the file is empty")
	}
	return token, nil
}

// A console is the admin server, which listens before the store is opened.
type console struct {
	admin.Config
	listener net.Listener
}

// listenAdmin returns nil without --admin.
func (gen *generation) listenAdmin(ctx context.Context) (_ *console, err error) {
	if gen.adminAddress == nil {
		return nil, nil
	}
	c := &console{Config: admin.Config{Access: gen.access, Meter: admin.NewMeter()}}
	c.listener, err = new(net.ListenConfig).Listen(ctx, "tcp", gen.adminAddress.String())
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
