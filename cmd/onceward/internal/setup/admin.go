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
	"github.com/onceward/onceward/console"
)

// TokenVariable holds the admin token. That has no flag, since any user of a machine can read a command line.
const TokenVariable = "ONCEWARD_ADMIN_TOKEN"

type adminSettings struct {
	admin, adminTokenFile string
	adminHosts            []string
	retention             retention
}

func (p *Process) registerAdmin(f flags) {
	f.StringVar(&p.admin, "admin", "", "`ADDRESS` for health, metrics and the console; it needs a token except on loopback")
	p.registerAccess(f)
}

func (a *adminSettings) registerAccess(f flags) {
	f.StringVar(&a.adminTokenFile, "admin-token-file", "", "`FILE` with a token for metrics and the console, or lines of NAME read-only|read-write TOKEN (or set "+TokenVariable+")")
	f.StringSliceVar(&a.adminHosts, "admin-host", nil, "host `NAME` by which the console is reached (repeatable)")
	f.reloaded("admin-token-file")
	a.retention.register(f)
}

func (p *Process) assembleAdmin(gen *generation) (err error) {
	dependent := "admin-host"
	if p.adminTokenFile != "" {
		dependent = "admin-token-file"
	}
	switch {
	case p.admin == "" && (p.adminTokenFile != "" || len(p.adminHosts) > 0):
		return mistake(dependent, "--admin-token-file and --admin-host need --admin")
	case p.admin == "":
		return nil
	}
	gen.adminAddress, gen.access, err = p.access("admin")
	return err
}

// access says where the console listens, and who may use it. setting is the one that has its address.
func (a *adminSettings) access(setting string) (address *net.TCPAddr, access admin.Access, err error) {
	switch {
	case !isAddress(a.admin):
		return nil, access, mistake(setting, "--%s %q: want HOST:PORT, such as 127.0.0.1:9090", setting, a.admin)
	case strings.ContainsAny(strings.Join(a.adminHosts, ""), "/*"):
		return nil, access, mistake("admin-host", "--admin-host takes a host's name, such as onceward.internal")
	}
	tokens, err := a.tokens(setting)
	if err != nil {
		return nil, access, err
	}
	if address, err = net.ResolveTCPAddr("tcp", a.admin); err != nil {
		return nil, access, mistake(setting, "--%s: %w", setting, err)
	}
	access = admin.Access{Tokens: tokens, Hosts: slices.Clone(a.adminHosts)}
	if err := access.Check(address); err != nil {
		return nil, access, mistake(setting, "--%s: %w: use --admin-token-file or %s", setting, err, TokenVariable)
	}
	if host, _, _ := net.SplitHostPort(a.admin); len(tokens) > 0 && host != "" {
		if _, err := netip.ParseAddr(host); err != nil {
			access.Hosts = append(access.Hosts, host)
		}
	}
	return address, access, nil
}

func (a *adminSettings) tokens(addressSetting string) ([]console.Token, error) {
	const setting = "admin-token-file"
	switch secret := strings.TrimSpace(os.Getenv(TokenVariable)); {
	case secret != "" && a.adminTokenFile != "":
		return nil, mistake(setting, "give --admin-token-file or %s, not both", TokenVariable)
	case secret != "":
		token, err := admin.SoleToken(secret)
		if err != nil {
			return nil, mistake(addressSetting, "%s: %w", TokenVariable, err)
		}
		return []console.Token{token}, nil
	case a.adminTokenFile == "":
		return nil, nil
	}
	text, err := readFile(setting, a.adminTokenFile)
	if err != nil {
		return nil, err
	}
	tokens, err := admin.ParseTokens(string(text))
	if err != nil {
		return nil, mistake(setting, "--admin-token-file: %w", err)
	}
	return tokens, nil
}

// An adminServer listens before the store is opened.
type adminServer struct {
	admin.Config
	listener net.Listener
}

// listenAdmin returns nil without --admin.
func (gen *generation) listenAdmin(ctx context.Context) (_ *adminServer, err error) {
	if gen.adminAddress == nil {
		return nil, nil
	}
	c := &adminServer{Config: admin.Config{Access: gen.access, Meter: admin.NewMeter()}}
	c.listener, err = new(net.ListenConfig).Listen(ctx, "tcp", gen.adminAddress.String())
	return c, err
}

// start serves past the end of ctx, so that a drain can be watched.
func (c *adminServer) start(ctx context.Context, g *onceward.Guard, queue admin.Queue) (stop func()) {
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
