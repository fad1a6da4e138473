package harness

import (
	"cmp"
	"encoding/json"
	"io"
	"net/http"
	"strings"
)

// With no connection reused, net/http never resends a request, so a test sees
// each failure.
var client = &http.Client{Timeout: Patience, Transport: &http.Transport{DisableKeepAlives: true}}

// An Answer is a whole response, or the error that came in its place.
type Answer struct {
	Status   int
	Body     string
	Replayed bool
	// Problem names the proxy's own error, such as "in-progress".
	Problem string
	Err     error
}

// Order places the order that has this key. It is safe for concurrent use.
func (p *Proxy) Order(key string) Answer {
	return p.Send(http.MethodPost, "/orders", `{"item":"tea"}`, "Idempotency-Key", key)
}

// Send sends one request. header holds names and values in turn.
func (p *Proxy) Send(method, target, body string, header ...string) Answer {
	req, err := http.NewRequestWithContext(p.tb.Context(), method, p.URL+target, strings.NewReader(body))
	if err != nil {
		return Answer{Err: err}
	}
	for i := 0; i < len(header); i += 2 {
		req.Header.Add(header[i], header[i+1])
	}
	req.Host = cmp.Or(req.Header.Get("Host"), "shop.test") // the host is part of a request, so replicas go by one name
	res, err := client.Do(req)
	if err != nil {
		return Answer{Err: err}
	}
	defer func() { _ = res.Body.Close() }()
	got, err := io.ReadAll(res.Body)
	if err != nil {
		return Answer{Err: err}
	}
	var problem struct{ Type string }
	_ = json.Unmarshal(got, &problem) // any other body leaves it empty
	return Answer{
		Status: res.StatusCode, Body: string(got), Replayed: res.Header.Get("Idempotent-Replayed") == "true",
		Problem: strings.TrimPrefix(problem.Type, "urn:onceward:"),
	}
}
