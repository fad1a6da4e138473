package telemetry

import (
	"bufio"
	"cmp"
	"net"
	"net/http"
	"slices"
	"strconv"
	"strings"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/codes"
	"go.opentelemetry.io/otel/propagation"
	semconv "go.opentelemetry.io/otel/semconv/v1.45.0"
	"go.opentelemetry.io/otel/trace"

	"github.com/onceward/onceward/internal/problem"
)

const (
	attrProblem  = attribute.Key("onceward.problem")
	attrDeferred = attribute.Key("onceward.deferred")

	longestPath = 1024
)

var knownMethods = []string{
	http.MethodGet, http.MethodPost, http.MethodPut, http.MethodPatch, http.MethodDelete,
	http.MethodHead, http.MethodOptions, http.MethodConnect, http.MethodTrace, "QUERY",
}

// describeMethod keeps a client from making up names for spans.
func describeMethod(method string) (spanName string, attr attribute.KeyValue) {
	if i := slices.Index(knownMethods, method); i >= 0 {
		return knownMethods[i], semconv.HTTPRequestMethodKey.String(knownMethods[i])
	}
	return "HTTP", semconv.HTTPRequestMethodOther
}

// Serve calls next inside a server span that continues the client's trace. route is empty if
// the request has none. The headers stay as they came, for fingerprints and signatures.
func (t *Tracer) Serve(w http.ResponseWriter, r *http.Request, route string, next http.HandlerFunc) {
	name, method := describeMethod(r.Method)
	scheme := "http"
	if r.TLS != nil {
		scheme = "https"
	}
	attrs := []attribute.KeyValue{method, semconv.URLScheme(scheme), semconv.URLPath(clip(r.URL.EscapedPath(), longestPath))}
	if route != "" {
		route = strings.ToValidUTF8(route, "")
		name, attrs = name+" "+route, append(attrs, semconv.HTTPRoute(route))
	}
	ctx := propagation.TraceContext{}.Extract(r.Context(), propagation.HeaderCarrier(r.Header))
	ctx, span := t.tracer.Start(ctx, name, trace.WithSpanKind(trace.SpanKindServer), trace.WithAttributes(attrs...))
	if !span.IsRecording() {
		next(w, r.WithContext(ctx))
		return
	}
	answer := &answerWriter{ResponseWriter: w}
	whole := false
	defer func() {
		answer.describe(span, whole)
		span.End()
	}()
	next(answer, r.WithContext(ctx))
	whole = true // a panic is how a handler cuts a response off
}

// An answerWriter notes the final status.
type answerWriter struct {
	http.ResponseWriter
	status int
}

func (w *answerWriter) Unwrap() http.ResponseWriter { return w.ResponseWriter }

func (w *answerWriter) WriteHeader(status int) {
	if w.status == 0 && status >= http.StatusOK {
		w.status = status
	}
	w.ResponseWriter.WriteHeader(status)
}

// Hijack is called for an upgrade, whose status is then written straight to the connection.
func (w *answerWriter) Hijack() (net.Conn, *bufio.ReadWriter, error) {
	conn, buffered, err := http.NewResponseController(w.ResponseWriter).Hijack()
	if err == nil {
		w.status = http.StatusSwitchingProtocols
	}
	return conn, buffered, err
}

func (w *answerWriter) describe(span trace.Span, whole bool) {
	if whole {
		w.status = cmp.Or(w.status, http.StatusOK)
	}
	if w.status != 0 {
		span.SetAttributes(semconv.HTTPResponseStatusCode(w.status))
	}
	if name := w.Header().Get(problem.Header); name != "" {
		span.SetAttributes(attrProblem.String(name))
	}
	if w.Header().Get(problem.DeferredHeader) != "" {
		span.SetAttributes(attrDeferred.Bool(true))
	}
	if !whole {
		fail(span, "cut-off")
	} else if w.status >= http.StatusInternalServerError {
		fail(span, strconv.Itoa(w.status))
	}
}

// fail takes no error, whose text can quote a URL or bytes from the wire.
func fail(span trace.Span, kind string) {
	span.SetAttributes(semconv.ErrorTypeKey.String(kind))
	span.SetStatus(codes.Error, "")
}
