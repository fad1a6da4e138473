// Package setup describes a proxy, checks the description, and runs it.
//
// Settings come in groups, each in a file of its own with a struct, a register method
// and an assemble method, which this file lists. Registering a setting makes it a
// flag, a variable and a key of the configuration file. Assembly runs at the start,
// for --check and at each reload, so it may read files, and must change nothing.
package setup

import (
	"cmp"

	"github.com/spf13/pflag"
)

// A Proxy is the description of one: all that its flags, variables and file say.
type Proxy struct {
	Process
	// Top has the top level's settings, which routes inherit. With an upstream, it is the default route.
	Top Route
	// Routes are those of the file.
	Routes []*Route

	flags *pflag.FlagSet // they set Process and Top
}

// Process has the settings of which a proxy has one.
type Process struct {
	serverSettings
	tlsSettings
	guardSettings
	queueSettings
	adminSettings
	logSettings
}

// A Route has every setting that concerns a request. It is copied to be inherited, so
// a setting is a plain value, or a list that is only ever replaced.
type Route struct {
	match
	place   string // FILE:LINE, or empty at the top level
	origins origins

	upstreamSettings
	upstreamTLSSettings
	doubtSettings
	reconcileSettings
	keySettings
	keyFromSettings
	callerSettings
	senderSettings
	webhookSettings
	deferSettings
	inboxSettings
}

// register gives each setting its default, and a flag in set.
func (p *Proxy) register(set *pflag.FlagSet) {
	f := flags{set}
	f.SortFlags = false
	p.registerServer(f)
	p.registerTLS(f)
	p.Top.register(f)
	p.registerGuard(f)
	p.registerQueue(f)
	p.registerAdmin(f)
	p.registerLog(f)
}

func (r *Route) register(f flags) {
	r.registerUpstream(f)
	r.registerUpstreamTLS(f)
	r.registerDoubt(f)
	r.registerKeys(f)
	r.registerKeyFrom(f)
	r.registerReconcile(f)
	r.registerCallers(f)
	r.registerWebhooks(f)
	r.registerSender(f)
	r.registerInbox(f)
	r.registerDefer(f)
}

// assemble checks the settings, and puts in gen what a reload renews.
func (p *Process) assemble(gen *generation) error {
	return cmp.Or(
		p.checkServer(),
		p.assembleTLS(gen),
		p.checkQueue(),
		p.assembleAdmin(gen),
	)
}

// assemble checks the settings, and adds to a what they call for.
func (r *Route) assemble(a *assembly) error {
	for _, group := range []func(*assembly) error{
		r.assembleUpstream,
		r.assembleUpstreamTLS,
		r.assemblePool,
		r.assembleTracing,
		r.assembleDoubt,
		r.assembleReconcile,
		r.assembleKeys,
		r.assembleKeyFrom,
		r.assembleCallers,
		r.assembleSender,
		r.assembleWebhooks,
		r.assembleInbox,
		r.assembleDefer,
	} {
		if err := group(a); err != nil {
			return err
		}
	}
	return nil
}
