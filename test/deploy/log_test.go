//go:build unix

package deploy_test

import (
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/onceward/onceward/internal/testserver"
	"github.com/onceward/onceward/test/harness"
)

func TestEachLineAboutARequestNamesIt(t *testing.T) {
	const trace = "00-4bf92f3577b34da6a3ce929d0e0e4736-00f067aa0ba902b7-01"
	now := make(chan struct{})
	close(now)
	cutting, _ := cutOff(t, now)
	config := save(t, t.TempDir(), "onceward.yaml", fmt.Appendf(nil, `
routes:
  - {path: /orders, host: shop.test, upstream: %[1]q, scope-header: X-Tenant}
  - {path: /later, upstream: %[1]q, defer: /later}
  - {path: /down, upstream: %[2]q}
  - {path: /hooks, upstream: %[2]q, webhook: "/hooks=json:id"}
`, cutting, "http://"+testserver.FreeAddr(t)))

	for _, c := range []struct {
		path, key, route, prefer string
		messages                 []string
	}{
		{"/orders/1", "k", "shop.test/orders", "", []string{"ReverseProxy read error", "onceward: in-doubt", `"request"`}},
		{"/down", "k", "/down", "", []string{"no answer from the upstream", "onceward: released", `"request"`}},
		{"/hooks", "evt_1", "/hooks", "", []string{"no answer from the upstream", "onceward: released", `"request"`}},
		{"/later", "k", "/later", "respond-async", []string{`"deferred"`, "ReverseProxy read error", "onceward: in-doubt", "a delivery failed"}},
	} {
		proxy := harness.StartProxy(t, cutting, "memory:", "--config", config, "--journal", t.TempDir(), "--log-format", "json", "--log-level", "debug")
		proxy.Send(http.MethodPost, c.path, `{"id":"evt_1"}`,
			"Idempotency-Key", "k", "X-Tenant", "acme", "Traceparent", trace, "X-Request-Id", "r-1", "Prefer", c.prefer)
		for _, message := range c.messages {
			line := awaitLine(t, proxy, message)
			if line["key"] != c.key || line["route"] != c.route || line["traceparent"] != trace || line["request_id"] != "r-1" {
				t.Errorf("%s: %v", c.path, line)
			}
		}
		for line := range strings.Lines(proxy.Log()) {
			if strings.Count(line, `"key":`) > 1 || strings.Count(line, `"route":`) > 1 {
				t.Errorf("an attribute is repeated: %s", line)
			}
		}
	}
}
