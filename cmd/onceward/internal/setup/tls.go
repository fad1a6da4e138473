package setup

import (
	"bytes"
	"crypto/tls"
	"crypto/x509"
	"net"
)

// tlsSettings are for the connections of clients.
type tlsSettings struct{ tlsCert, tlsKey, clientCA string }

func (p *Process) registerTLS(f flags) {
	f.StringVar(&p.tlsCert, "tls-cert", "", "`FILE` with the certificate chain with which to serve TLS and HTTP/2")
	f.StringVar(&p.tlsKey, "tls-key", "", "`FILE` with the private key of --tls-cert")
	f.StringVar(&p.clientCA, "client-ca", "", "require of each client a certificate from an authority in this `FILE`")
	f.reloaded("tls-cert", "tls-key", "client-ca")
}

func (p *Process) assembleTLS(gen *generation) error {
	switch {
	case p.tlsCert == "" && p.tlsKey != "":
		return mistake("tls-key", "--tls-cert and --tls-key go together")
	case p.tlsCert != "" && p.tlsKey == "":
		return mistake("tls-cert", "--tls-cert and --tls-key go together")
	case p.tlsCert == "" && p.clientCA != "":
		return mistake("client-ca", "--client-ca needs --tls-cert and --tls-key")
	case p.tlsCert == "":
		return nil
	}
	own, err := readKeyPair("tls-cert", p.tlsCert, "tls-key", p.tlsKey)
	if err != nil {
		return err
	}
	gen.tls = &tls.Config{Certificates: []tls.Certificate{own}, NextProtos: []string{"h2", "http/1.1"}}
	if p.clientCA != "" {
		gen.tls.ClientAuth = tls.RequireAndVerifyClientCert
		gen.tls.ClientCAs, err = readAuthorities("client-ca", p.clientCA)
	}
	return err
}

// secure puts TLS on ln if p asks for it. Each new connection gets the certificates of the last reload.
func (s *server) secure(ln net.Listener, p *Proxy) (_ net.Listener, scheme string) {
	if p.tlsCert == "" {
		return ln, "http"
	}
	current := func(*tls.ClientHelloInfo) (*tls.Config, error) { return s.current.Load().tls, nil }
	return tls.NewListener(ln, &tls.Config{GetConfigForClient: current}), "https"
}

// readPEM drops a byte order mark, which would hide the first block.
func readPEM(setting, path string) ([]byte, error) {
	text, err := readFile(setting, path)
	return bytes.TrimPrefix(text, []byte("\ufeff")), err
}

func readKeyPair(certSetting, certPath, keySetting, keyPath string) (pair tls.Certificate, err error) {
	cert, err := readPEM(certSetting, certPath)
	if err != nil {
		return pair, err
	}
	key, err := readPEM(keySetting, keyPath)
	if err != nil {
		return pair, err
	}
	if pair, err = tls.X509KeyPair(cert, key); err != nil {
		return pair, mistake(certSetting, "--%s and --%s: %w", certSetting, keySetting, err)
	}
	return pair, nil
}

func readAuthorities(setting, path string) (*x509.CertPool, error) {
	text, err := readPEM(setting, path)
	if err != nil {
		return nil, err
	}
	pool := x509.NewCertPool()
	if !pool.AppendCertsFromPEM(text) {
		return nil, mistake(setting, "--%s: the file has no certificate in PEM", setting)
	}
	return pool, nil
}
