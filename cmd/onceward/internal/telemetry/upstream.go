package telemetry

import (
	"errors"
	"io"
	"net/http"
	"strconv"
	"strings"

	"go.opentelemetry.io/otel/propagation"
	semconv "go.opentelemetry.io/otel/semconv/v1.45.0"
	"go.opentelemetry.io/otel/trace"
)

// Transport gives each request that is sent inside a span a client span, and tells the upstream of it.
func Transport(next http.RoundTripper) http.RoundTripper { return transport{next} }

type transport struct{ next http.RoundTripper }

func (t transport) RoundTrip(r *http.Request) (*http.Response, error) {
	parent := trace.SpanFromContext(r.Context())
	if !parent.SpanContext().IsValid() {
		return t.next.RoundTrip(r)
	}
	name, method := describeMethod(r.Method)
	ctx, span := parent.TracerProvider().Tracer(scope).Start(r.Context(), name, trace.WithSpanKind(trace.SpanKindClient),
		trace.WithAttributes(method, semconv.ServerAddress(r.URL.Hostname())))
	if port, err := strconv.Atoi(r.URL.Port()); err == nil {
		span.SetAttributes(semconv.ServerPort(port))
	}
	r = r.WithContext(ctx)
	if !signsTrace(r.Header) {
		r.Header = r.Header.Clone()
		r.Header.Del("Tracestate") // it belongs to the traceparent that is replaced
		propagation.TraceContext{}.Inject(ctx, propagation.HeaderCarrier(r.Header))
	}
	res, err := t.next.RoundTrip(r)
	if err != nil {
		fail(span, "no-answer")
		span.End()
		return nil, err
	}
	span.SetAttributes(semconv.HTTPResponseStatusCode(res.StatusCode))
	if res.StatusCode >= http.StatusBadRequest {
		fail(span, strconv.Itoa(res.StatusCode))
	}
	if res.StatusCode == http.StatusSwitchingProtocols { // its body is the connection, which must stay writable
		span.End()
	} else {
		res.Body = &tracedBody{res.Body, span}
	}
	return res, nil
}

// signsTrace reports whether a signature that the upstream may check covers the trace's headers. AWS's
// signatures, those of RFC 9421 and its drafts, and Contentful's each list the headers that they cover.
func signsTrace(h http.Header) bool {
	for _, name := range []string{"Authorization", "Signature", "Signature-Input", "X-Contentful-Signed-Headers"} {
		for _, list := range h[name] {
			list = strings.ToLower(list)
			if strings.Contains(list, "traceparent") || strings.Contains(list, "tracestate") {
				return true
			}
		}
	}
	return false
}

// A tracedBody ends its span when it is closed.
type tracedBody struct {
	io.ReadCloser
	span trace.Span
}

func (b *tracedBody) Read(p []byte) (int, error) {
	n, err := b.ReadCloser.Read(p)
	if err != nil && !errors.Is(err, io.EOF) {
		fail(b.span, "cut-off")
	}
	return n, err
}

func (b *tracedBody) Close() error {
	defer b.span.End()
	return b.ReadCloser.Close()
}
