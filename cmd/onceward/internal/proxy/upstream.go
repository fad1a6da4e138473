package proxy

import (
	"cmp"
	"errors"
	"net"
	"net/url"
	"strconv"
)

// socketScheme is that of an upstream on a Unix socket: unix:PATH.
const socketScheme = "unix"

// Address returns what to dial to reach an upstream.
func Address(upstream *url.URL) (network, address string) {
	if upstream.Scheme == socketScheme {
		return "unix", cmp.Or(upstream.Opaque, upstream.Path)
	}
	return "tcp", net.JoinHostPort(upstream.Hostname(), cmp.Or(upstream.Port(), upstream.Scheme))
}

// baseURL returns the URL that requests to an upstream start with.
func baseURL(upstream *url.URL) *url.URL {
	if upstream.Scheme == socketScheme {
		return &url.URL{Scheme: "http", Host: "localhost"}
	}
	return upstream
}

// CheckUpstream returns an error unless u can be one. It never quotes u, which may hold a password.
func CheckUpstream(u *url.URL) error {
	switch {
	case u != nil && u.Scheme == socketScheme:
		return checkSocket(u)
	case u == nil || (u.Scheme != "http" && u.Scheme != "https") || u.Hostname() == "":
		return errors.New("the upstream must be an http or https URL, such as http://127.0.0.1:3000, or unix:PATH")
	case u.User != nil:
		return errors.New("the upstream URL cannot hold credentials: clients send their own")
	case u.RawQuery != "" || u.Fragment != "":
		return errors.New("the upstream URL cannot have a query or a fragment")
	}
	if port, err := strconv.ParseUint(u.Port(), 10, 16); u.Port() != "" && (err != nil || port == 0) {
		return errors.New("the upstream's port must be 1 to 65535")
	}
	return nil
}

func checkSocket(u *url.URL) error {
	if _, path := Address(u); path == "" || u.Host != "" || u.User != nil || u.RawQuery != "" || u.Fragment != "" {
		return errors.New("an upstream on a Unix socket must be a path and no more, such as unix:/run/api.sock")
	}
	return nil
}
