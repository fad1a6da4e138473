package setup

import "crypto/tls"

// upstreamTLSSettings name the files with which the proxy and an https upstream know each other.
type upstreamTLSSettings struct{ upstreamCA, upstreamCert, upstreamKey string }

func (r *Route) registerUpstreamTLS(f flags) {
	f.StringVar(&r.upstreamCA, "upstream-ca", "", "PEM `FILE` of the authorities to verify the upstream with, in place of the system's")
	f.StringVar(&r.upstreamCert, "upstream-cert", "", "PEM `FILE` of the certificate to show the upstream")
	f.StringVar(&r.upstreamKey, "upstream-key", "", "PEM `FILE` of the private key of --upstream-cert")
}

func (r *Route) assembleUpstreamTLS(a *assembly) (err error) {
	a.proxy.TLS = &tls.Config{}
	switch {
	case r.upstreamCert != "" && r.upstreamKey == "":
		return mistake("upstream-cert", "--upstream-cert needs --upstream-key")
	case r.upstreamCert == "" && r.upstreamKey != "":
		return mistake("upstream-key", "--upstream-key needs --upstream-cert")
	case r.upstreamCert != "":
		own, err := readKeyPair("upstream-cert", r.upstreamCert, "upstream-key", r.upstreamKey)
		if err != nil {
			return err
		}
		a.proxy.TLS.Certificates = []tls.Certificate{own}
	}
	if r.upstreamCA != "" {
		a.proxy.TLS.RootCAs, err = readAuthorities("upstream-ca", r.upstreamCA)
	}
	return err
}
