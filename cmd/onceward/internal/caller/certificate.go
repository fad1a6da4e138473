package caller

import (
	"crypto/tls"
	"crypto/x509/pkix"
	"encoding/asn1"
	"slices"
	"strings"
)

// identity returns whom a verified client certificate names, or "". It leaves out all that
// a renewal changes, the issuer too. Its digest is in stored keys, so this form cannot change.
func identity(conn *tls.ConnectionState) string {
	if conn == nil || len(conn.VerifiedChains) == 0 {
		return ""
	}
	cert := conn.VerifiedChains[0][0]
	if len(cert.URIs) == 1 && cert.URIs[0].Scheme == "spiffe" { // SPIFFE gives the subject no meaning
		return cert.URIs[0].String()
	}
	var subject pkix.RDNSequence // cert.Subject keeps only the last of several common names
	if _, err := asn1.Unmarshal(cert.RawSubject, &subject); err != nil {
		return ""
	}
	if cert.Subject.CommonName != "" {
		return subject.String()
	}
	// With no common name, a whole organization may share the subject.
	var names []string
	for _, name := range cert.DNSNames {
		names = append(names, "DNS:"+name)
	}
	for _, address := range cert.EmailAddresses {
		names = append(names, "email:"+address)
	}
	for _, ip := range cert.IPAddresses {
		names = append(names, "IP:"+ip.String())
	}
	for _, uri := range cert.URIs {
		names = append(names, "URI:"+uri.String())
	}
	if len(names) == 0 {
		return ""
	}
	slices.Sort(names)
	return strings.TrimPrefix(subject.String()+"\n"+strings.Join(names, "\n"), "\n")
}
