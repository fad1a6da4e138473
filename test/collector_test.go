package test

import (
	"context"
	"encoding/hex"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"slices"
	"strconv"
	"sync"
	"testing"

	collectorpb "go.opentelemetry.io/proto/otlp/collector/trace/v1"
	commonpb "go.opentelemetry.io/proto/otlp/common/v1"
	tracepb "go.opentelemetry.io/proto/otlp/trace/v1"
	"google.golang.org/grpc"
	"google.golang.org/grpc/metadata"
	"google.golang.org/protobuf/proto"
)

// A collector receives OTLP on loopback, and keeps what it decodes.
type collector struct {
	collectorpb.UnimplementedTraceServiceServer
	url string

	mu       sync.Mutex // owns all that follows
	spans    []span
	resource map[string]string // these three are of the last export
	path     string
	token    string
}

func startCollector(t *testing.T) *collector {
	c := &collector{}
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		var export collectorpb.ExportTraceServiceRequest
		body, _ := io.ReadAll(r.Body) // one that is cut off does not decode
		if err := proto.Unmarshal(body, &export); err != nil {
			http.Error(w, err.Error(), http.StatusBadRequest)
			return
		}
		c.keep(&export, r.URL.Path, r.Header.Get("X-Token"))
	}))
	t.Cleanup(server.Close)
	c.url = server.URL
	return c
}

func startGRPCCollector(t *testing.T) *collector {
	ln, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	c, server := &collector{url: "http://" + ln.Addr().String()}, grpc.NewServer()
	collectorpb.RegisterTraceServiceServer(server, c)
	var serving sync.WaitGroup
	serving.Go(func() { _ = server.Serve(ln) })
	t.Cleanup(serving.Wait)
	t.Cleanup(server.Stop)
	return c
}

func (c *collector) Export(ctx context.Context, export *collectorpb.ExportTraceServiceRequest) (*collectorpb.ExportTraceServiceResponse, error) {
	c.keep(export, "", append(metadata.ValueFromIncomingContext(ctx, "x-token"), "")[0])
	return &collectorpb.ExportTraceServiceResponse{}, nil
}

func (c *collector) keep(export *collectorpb.ExportTraceServiceRequest, path, token string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.path, c.token = path, token
	for _, service := range export.GetResourceSpans() {
		c.resource = attributes(service.GetResource().GetAttributes())
		for _, scope := range service.GetScopeSpans() {
			for _, s := range scope.GetSpans() {
				c.spans = append(c.spans, span{s})
			}
		}
	}
}

func (c *collector) env(more ...string) []string {
	return append([]string{"OTEL_EXPORTER_OTLP_ENDPOINT=" + c.url}, more...)
}

func (c *collector) all() []span {
	c.mu.Lock()
	defer c.mu.Unlock()
	return slices.Clone(c.spans)
}

// only returns the one span that matches.
func (c *collector) only(t *testing.T, what string, match func(span) bool) span {
	t.Helper()
	found := slices.DeleteFunc(c.all(), func(s span) bool { return !match(s) })
	if len(found) != 1 {
		t.Fatalf("%d spans are %s, of %v", len(found), what, c.all())
	}
	return found[0]
}

// childOf takes the parent's traceparent.
func (c *collector) childOf(t *testing.T, parent string) span {
	t.Helper()
	return c.only(t, "under "+parent, func(s span) bool { return s.parent() == parent })
}

// named takes a traceparent.
func (c *collector) named(t *testing.T, id string) span {
	t.Helper()
	return c.only(t, id, func(s span) bool { return s.id() == id })
}

// A span gives its own identity and its parent's as sampled traceparents.
type span struct{ *tracepb.Span }

func (s span) id() string              { return traceparent(s.GetTraceId(), s.GetSpanId()) }
func (s span) parent() string          { return traceparent(s.GetTraceId(), s.GetParentSpanId()) }
func (s span) attr(name string) string { return attributes(s.GetAttributes())[name] }
func (s span) failed() bool            { return s.GetStatus().GetCode() == tracepb.Status_STATUS_CODE_ERROR }

func traceparent(trace, span []byte) string {
	return "00-" + hex.EncodeToString(trace) + "-" + hex.EncodeToString(span) + "-01"
}

func attributes(list []*commonpb.KeyValue) map[string]string {
	all := map[string]string{}
	for _, a := range list {
		all[a.GetKey()] = a.GetValue().GetStringValue()
		if n, ok := a.GetValue().GetValue().(*commonpb.AnyValue_IntValue); ok {
			all[a.GetKey()] = strconv.FormatInt(n.IntValue, 10)
		}
	}
	return all
}
