package proxy

import (
	"crypto/tls"
	"crypto/x509"
	"net"
	"sync/atomic"
)

// A TLSListener speaks TLS, and offers HTTP/2, with certificates that can be replaced.
type TLSListener struct {
	net.Listener
	current atomic.Pointer[tls.Config]
}

// Certificates are the proxy's own, and those that it trusts.
type Certificates struct {
	Own tls.Certificate
	// ClientCAs, if set, must have signed a certificate that each client presents.
	ClientCAs *x509.CertPool
}

// ListenTLS puts TLS on ln.
func ListenTLS(ln net.Listener, c *Certificates) *TLSListener {
	l := &TLSListener{}
	l.Renew(c)
	l.Listener = tls.NewListener(ln, &tls.Config{
		GetConfigForClient: func(*tls.ClientHelloInfo) (*tls.Config, error) { return l.current.Load(), nil },
	})
	return l
}

// Renew holds for new connections. Those that are open carry on.
func (l *TLSListener) Renew(c *Certificates) {
	config := &tls.Config{Certificates: []tls.Certificate{c.Own}, NextProtos: []string{"h2", "http/1.1"}}
	if c.ClientCAs != nil {
		config.ClientAuth, config.ClientCAs = tls.RequireAndVerifyClientCert, c.ClientCAs
	}
	l.current.Store(config)
}
