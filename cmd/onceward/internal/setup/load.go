package setup

import (
	"maps"
	"slices"

	"github.com/spf13/pflag"
	"go.yaml.in/yaml/v3"
)

// A Source is where a proxy's settings come from.
type Source struct {
	// File is the configuration file, or empty.
	File string

	given Proxy // by flags and variables
	flags *pflag.FlagSet
}

// Register adds a flag for each setting to set. Those that it has changed beat the top of the file.
func (s *Source) Register(set *pflag.FlagSet) {
	s.flags = set
	s.given.register(set)
}

// load reads the file anew, and returns the whole description.
func (s *Source) load() (*Proxy, error) {
	p := s.base()
	if s.File == "" {
		return p, nil
	}
	f := &file{path: s.File}
	text, err := f.read()
	if err == nil {
		err = p.fill(f, text)
	}
	if err != nil {
		return nil, &Mistake{error: err}
	}
	return p, nil
}

// base returns the description without the file.
func (s *Source) base() *Proxy {
	p := newProxy()
	p.Process, p.Top = s.given.Process, s.given.Top
	p.Top.origins = origins{}
	s.flags.Visit(func(flag *pflag.Flag) { p.Top.origins[flag.Name] = origin{texts: []string{flag.Value.String()}} })
	return p
}

func newProxy() *Proxy {
	p := &Proxy{flags: pflag.NewFlagSet("", pflag.ContinueOnError)}
	p.register(p.flags)
	return p
}

// newRoute returns a copy of parent, and the flags that change the copy.
func newRoute(parent *Route) (*Route, *pflag.FlagSet) {
	r, set := new(Route), pflag.NewFlagSet("", pflag.ContinueOnError)
	r.register(flags{set})
	set.Var((*pathValue)(&r.path), "path", "")
	set.Var((*hostValue)(&r.host), "host", "")
	*r = *parent
	r.origins = maps.Clone(parent.origins)
	return r, set
}

func (p *Proxy) fill(f *file, text []byte) error {
	entries, err := f.parse(text)
	if err != nil {
		return err
	}
	var routes []*yaml.Node // they inherit from the whole top level, and so come last
	for _, e := range entries {
		switch flag := p.flags.Lookup(e.name); {
		case e.name == "routes":
			routes, err = f.items(e)
		case e.name == "path" || e.name == "host":
			err = f.errorf(e.key, "%s belongs in a route, under routes", e.name)
		case flag == nil:
			err = f.unknown(e, p.flags, "routes")
		case p.Top.given(e.name): // it is overruled, and only checked
			_, err = f.set(newProxy().flags.Lookup(e.name), e)
		default:
			p.Top.origins[e.name], err = f.set(flag, e)
		}
		if err != nil {
			return err
		}
	}
	places := map[match]string{}
	for _, n := range routes {
		r, err := p.readRoute(f, n)
		if err != nil {
			return err
		}
		if first, taken := places[r.match]; taken {
			return f.errorf(n, "two routes have the path %s: the other is at %s", r.label(), first)
		}
		places[r.match], p.Routes = r.place, append(p.Routes, r)
	}
	return nil
}

func (p *Proxy) readRoute(f *file, n *yaml.Node) (*Route, error) {
	entries, err := f.entries(n, "a route, such as path: /orders")
	if err != nil {
		return nil, err
	}
	r, set := newRoute(&p.Top)
	r.place = f.place(n)
	for _, e := range entries {
		switch flag := set.Lookup(e.name); {
		case flag != nil:
			r.origins[e.name], err = f.set(flag, e)
		case p.flags.Lookup(e.name) != nil || e.name == "routes":
			err = f.errorf(e.key, "%s is for the whole proxy, and cannot be set in a route", e.name)
		default:
			err = f.unknown(e, set)
		}
		if err != nil {
			return nil, err
		}
	}
	if r.path == "" {
		return nil, f.errorf(n, "a route needs a path, such as /orders, or / for all")
	}
	own := func(setting string) bool {
		return slices.ContainsFunc(entries, func(e entry) bool { return e.name == setting })
	}
	r.dropOverruled(own)
	r.signsAll = r.mustSignAll(&p.Top, own)
	return r, r.locate(r.checkPrefixes(&p.Top))
}

// dropOverruled forgets what the route has inherited and says in other words itself.
// An inherited key-from would beat its own header, and its requests would run unguarded.
func (r *Route) dropOverruled(own func(setting string) bool) {
	if own("header") && !own("key-from") {
		r.keyFrom = nil
	}
	if !own("scope") && !own("scope-header") && !own("scope-cookie") {
		return
	}
	if !own("scope") {
		r.scope = nil
	}
	if !own("scope-header") {
		r.scopeHeader = ""
	}
	if !own("scope-cookie") {
		r.scopeCookie = ""
	}
}
