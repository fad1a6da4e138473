package setup

import (
	"bytes"
	"crypto/tls"
	"crypto/x509"
)

// upstreamTLSSettings name the files with which the proxy and an https upstream know each other.
type upstreamTLSSettings struct{ upstreamCA, upstreamCert, upstreamKey string }

func (r *Route) registerUpstreamTLS(f flags) {
	f.StringVar(&r.upstreamCA, "upstream-ca", "", "PEM `FILE` of the authorities to verify the upstream with, in place of the system's")
	f.StringVar(&r.upstreamCert, "upstream-cert", "", "PEM `FILE` of the certificate to show the upstream")
	f.StringVar(&r.upstreamKey, "upstream-key", "", "PEM `FILE` of the private key of --upstream-cert")
}

func (r *Route) assembleUpstreamTLS(a *assembly) error {
	authorities, err := r.upstreamAuthorities()
	if err != nil {
		return err
	}
	certificates, err := r.upstreamCertificates()
	a.proxy.TLS = &tls.Config{RootCAs: authorities, Certificates: certificates}
	return err
}

// upstreamAuthorities returns nil for the system's.
func (r *Route) upstreamAuthorities() (pool *x509.CertPool, err error) {
	if r.upstreamCA == "" {
		return pool, nil
	}
	text, err := readUpstreamPEM("upstream-ca", r.upstreamCA)
	if err != nil {
		return nil, err
	}
	pool = x509.NewCertPool()
	if !pool.AppendCertsFromPEM(text) {
		return nil, mistake("upstream-ca", "--upstream-ca: the file has no certificate in PEM form")
	}
	return pool, nil
}

func (r *Route) upstreamCertificates() ([]tls.Certificate, error) {
	switch {
	case r.upstreamCert == "" && r.upstreamKey == "":
		return nil, nil
	case r.upstreamKey == "":
		return nil, mistake("upstream-cert", "--upstream-cert needs --upstream-key")
	case r.upstreamCert == "":
		return nil, mistake("upstream-key", "--upstream-key needs --upstream-cert")
	}
	cert, err := readUpstreamPEM("upstream-cert", r.upstreamCert)
	if err != nil {
		return nil, err
	}
	key, err := readUpstreamPEM("upstream-key", r.upstreamKey)
	if err != nil {
		return nil, err
	}
	pair, err := tls.X509KeyPair(cert, key)
	if err != nil {
		return nil, mistake("upstream-cert", "--upstream-cert and --upstream-key: %w", err)
	}
	return []tls.Certificate{pair}, nil
}

// readUpstreamPEM drops the byte order mark of a file saved on Windows, which would hide its first block.
func readUpstreamPEM(setting, path string) ([]byte, error) {
	text, err := readFile(setting, path)
	return bytes.TrimPrefix(text, []byte("\uFEFF")), err
}
