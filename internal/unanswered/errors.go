package unanswered

// Many of these errors have no exported type, or belong to a library that the
// root package may not import, and so are known by their text.

import (
	"crypto/tls"
	"errors"
	"io"
	"net"
	"net/url"
	"slices"
	"strings"
	"syscall"
)

// Evidence is what an error says of the request that failed.
type Evidence int

// The kinds of evidence.
const (
	// None means that the error does not speak of a request. One that it wraps may.
	None Evidence = iota
	// Unsent means that the other side never had the request.
	Unsent
	// CutShort means that some input ended early, or is corrupt. That is how many clients report
	// a dropped connection, and also how parsers report bad data.
	CutShort
	// Sent means that the request may have arrived, and no whole answer came.
	Sent
)

// Read returns the evidence in the outermost link of err's chain.
//
//nolint:errorlint // the caller walks the chain, since the outermost link wins
func Read(err error) Evidence {
	if unsent(err) {
		return Unsent
	}
	switch e := err.(type) {
	case *url.Error:
		if NeverSent(e.Err) {
			return Unsent
		}
		return Sent // whatever else failed, an HTTP client cannot rule out that it was sent
	case *net.OpError:
		if e.Op != "listen" && e.Op != "accept" {
			return Sent
		}
	case syscall.Errno:
		if e == syscall.ECONNRESET || e == syscall.ECONNABORTED {
			return Sent
		}
	}
	switch {
	case err == io.EOF, err == io.ErrUnexpectedEOF, isLeaf(err) && startsWithAny(err.Error(), brokenStreams):
		return CutShort
	case isLeaf(err) && (err.Error() == mysqlDropped || startsWithAny(err.Error(), brokenAnswers)):
		return Sent
	default:
		return None
	}
}

// NeverSent reports whether err shows that a request did not leave, or was
// turned away with its connection: a failed look-up, dial or TLS handshake, or a
// request that is malformed.
func NeverSent(err error) bool {
	for ; err != nil; err = errors.Unwrap(err) {
		if unsent(err) {
			return true
		}
	}
	return false
}

//nolint:errorlint // looks at one link
func unsent(err error) bool {
	switch e := err.(type) {
	case *net.DNSError, *net.AddrError, *tls.CertificateVerificationError:
		return true
	case *net.OpError:
		// Under TLS 1.3, a server's refusal of our certificate comes only after we have written.
		return e.Op == "dial" || e.Op == "proxyconnect" || strings.HasPrefix(e.Op, "socks ") ||
			(e.Op == "remote error" && e.Err != nil && slices.Contains(handshakeAlerts, e.Err.Error()))
	case *url.Error:
		return e.Op == "parse"
	case interface{ SafeToRetry() bool }: // pgx
		return e.SafeToRetry()
	}
	if !isLeaf(err) {
		return false
	}
	text := err.Error()
	if strings.HasPrefix(text, grpcUnavailable) {
		return slices.ContainsFunc(grpcNoConnection, func(sign string) bool { return strings.Contains(text, sign) })
	}
	return startsWithAny(text, refusedRequests)
}

const (
	// mysqlDropped is go-sql-driver's error once it has sent a statement.
	mysqlDropped = "invalid connection"

	grpcStatus      = "rpc error: code = "
	grpcUnavailable = grpcStatus + "Unavailable "
)

var (
	handshakeAlerts = []string{
		"tls: handshake failure", "tls: bad certificate", "tls: unsupported certificate", "tls: revoked certificate",
		"tls: expired certificate", "tls: unknown certificate", "tls: unknown certificate authority", "tls: certificate required",
		"tls: access denied", "tls: protocol version not supported", "tls: insufficient security level", "tls: unrecognized name",
		"tls: no application protocol",
	}
	refusedRequests = []string{
		"x509: ", "tls: first record does not look like a TLS handshake",
		"net/http: TLS handshake timeout", "http: server gave HTTP response to HTTPS client",
		"net/http: invalid ", "unsupported protocol scheme", "http: no Host in request URL", "http: nil Request.",
		"http: Request.RequestURI can't be set", "oauth2: ",
	}
	grpcNoConnection = []string{"Error while dialing", "authentication handshake failed", "name resolver error", "produced zero addresses"}

	// brokenStreams come from a compressed response, and equally from a bad file.
	brokenStreams = []string{"gzip: invalid ", "flate: corrupt input"}

	brokenAnswers = []string{
		// HTTP/1.1, while a chunked body is read.
		"http: unexpected EOF reading trailer", "http: suspiciously long trailer", "malformed chunked encoding", "header line too long",
		"chunked encoding contains too much", "chunked line ends with bare LF", "invalid CR in chunked line",
		"empty hex number for chunk length", "invalid byte in chunk length", "http chunk length too large",
		// HTTP/2, while a body is read.
		"stream error: stream ID", "http2: server sent GOAWAY", "http2: client connection lost", "http2: client connection force closed",
		// gRPC.
		grpcUnavailable, grpcStatus + "DeadlineExceeded ", grpcStatus + "Canceled ",
		grpcStatus + "Internal desc = stream terminated", grpcStatus + "Internal desc = server closed the stream",
		grpcStatus + "Internal desc = unexpected EOF", grpcStatus + "ResourceExhausted desc = grpc: received message",
	}
)

func startsWithAny(text string, starts []string) bool {
	return slices.ContainsFunc(starts, func(start string) bool { return strings.HasPrefix(text, start) })
}

func isLeaf(err error) bool {
	_, joined := err.(interface{ Unwrap() []error })
	return !joined && errors.Unwrap(err) == nil
}
