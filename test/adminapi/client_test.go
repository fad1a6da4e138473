// Package adminapi_test uses the console's API on real stores, and holds each answer to the OpenAPI file that it serves.
package adminapi_test

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"net/http"
	"net/http/httptest"
	"net/url"
	"strings"
	"testing"
	"time"

	"github.com/getkin/kin-openapi/openapi3"
	"github.com/getkin/kin-openapi/openapi3filter"
	"github.com/getkin/kin-openapi/routers"

	"github.com/onceward/onceward"
	"github.com/onceward/onceward/console"
)

const writer, reader = "writer-0123456789", "reader-0123456789"

// An object is decoded JSON.
type object map[string]any

func (o object) at(name string) object   { return o[name].(map[string]any) }
func (o object) text(name string) string { text, _ := o[name].(string); return text }

func (o object) list(name string) (items []object) {
	for _, item := range o[name].([]any) {
		items = append(items, item.(map[string]any))
	}
	return items
}

// A client talks to one console, by the ids of its operations.
type client struct {
	*testing.T
	guard      *onceward.Guard
	url, token string
	routes     map[string]*routers.Route
	succeeded  map[string]bool
}

func newClient(t *testing.T, store onceward.Store, succeeded map[string]bool, opts ...console.Option) client {
	c := client{T: t, token: writer, routes: map[string]*routers.Route{}, succeeded: succeeded}
	var err error
	c.guard, err = onceward.New(store, onceward.Logger(nil))
	c.must(err)
	tokens := console.Tokens(console.Token{Name: "on-call", Secret: writer}, console.Token{Name: "metrics", Secret: reader, ReadOnly: true})
	handler, err := console.New(c.guard, append(opts, tokens)...)
	c.must(err)
	t.Cleanup(func() { handler.Close() })
	server := httptest.NewServer(handler)
	t.Cleanup(server.Close)
	c.url = server.URL + "/ops/api/v1"

	_, file := c.send(c.request(http.MethodGet, "/openapi.json", nil))
	doc, err := openapi3.NewLoader().LoadFromData(file)
	c.must(err)
	c.must(doc.Validate(t.Context()))
	for path, item := range doc.Paths.Map() {
		for method, op := range item.Operations() {
			c.routes[op.OperationID] = &routers.Route{Spec: doc, Path: path, PathItem: item, Method: method, Operation: op}
		}
	}
	return c
}

func (c client) must(err error) {
	c.Helper()
	if err != nil {
		c.Fatal(err)
	}
}

func (c client) request(method, path string, body object) *http.Request {
	encoded, err := json.Marshal(body)
	c.must(err)
	if body == nil {
		encoded = nil
	}
	req, err := http.NewRequestWithContext(c.Context(), method, c.url+path, bytes.NewReader(encoded))
	c.must(err)
	req.Header.Set("Authorization", "Bearer "+c.token)
	req.Header.Set("Content-Type", "application/json")
	return req
}

func (c client) send(req *http.Request) (*http.Response, []byte) {
	resp, err := http.DefaultClient.Do(req)
	c.must(err)
	defer resp.Body.Close()
	body, err := io.ReadAll(resp.Body)
	c.must(err)
	return resp, body
}

// try takes the parameters of the path and of the query together.
func (c client) try(operation string, params map[string]string, body object) (int, object) {
	c.Helper()
	route, query := c.routes[operation], url.Values{}
	path := route.Path
	for name, value := range params {
		if strings.Contains(path, "{"+name+"}") {
			path = strings.Replace(path, "{"+name+"}", value, 1)
		} else {
			query.Set(name, value)
		}
	}
	path += "?" + query.Encode()
	resp, answer := c.send(c.request(route.Method, path, body))
	if bytes.Contains(answer, []byte(secret)) {
		c.Fatalf("%s served stored data: %s", operation, answer)
	}

	options := &openapi3filter.Options{IncludeResponseStatus: true, AuthenticationFunc: openapi3filter.NoopAuthenticationFunc}
	asked := &openapi3filter.RequestValidationInput{Request: c.request(route.Method, path, body), PathParams: params, Route: route, Options: options}
	described := route.Operation.Responses.Default()
	if resp.StatusCode == http.StatusOK {
		c.succeeded[operation], described = true, route.Operation.Responses.Status(http.StatusOK)
		c.must(openapi3filter.ValidateRequest(c.Context(), asked))
	}
	c.must(openapi3filter.ValidateResponse(c.Context(), &openapi3filter.ResponseValidationInput{
		RequestValidationInput: asked, Status: resp.StatusCode, Header: resp.Header, Body: io.NopCloser(bytes.NewReader(answer)), Options: options,
	}))
	var decoded map[string]any
	c.must(json.Unmarshal(answer, &decoded))
	if operation != "getOpenAPI" {
		c.refuseUndescribed(operation, decoded, described.Value.Content.Get(resp.Header.Get("Content-Type")).Schema.Value)
	}
	return resp.StatusCode, decoded
}

// refuseUndescribed is stricter than the file, which leaves room for the fields of later releases.
func (c client) refuseUndescribed(at string, value any, schema *openapi3.Schema) {
	switch value := value.(type) {
	case []any:
		for _, item := range value {
			c.refuseUndescribed(at+"[]", item, schema.Items.Value)
		}
	case map[string]any:
		properties := openapi3.Schemas{}
		maps.Copy(properties, schema.Properties)
		for _, part := range schema.AllOf {
			maps.Copy(properties, part.Value.Properties)
		}
		for name, field := range value {
			if properties[name] == nil {
				c.Fatalf("%s.%s is not in the OpenAPI file", at, name)
			}
			c.refuseUndescribed(at+"."+name, field, properties[name].Value)
		}
	}
}

type params = map[string]string

func (c client) call(operation string, p params, body object) object {
	c.Helper()
	status, answer := c.try(operation, p, body)
	if status != http.StatusOK {
		c.Fatalf("%s: %v", operation, answer)
	}
	return answer
}

func (c client) refuses(status int, code, operation string, p params, body object) {
	c.Helper()
	if got, answer := c.try(operation, p, body); got != status || answer["code"] != code {
		c.Errorf("%s: got %v, want %d %s", operation, answer, status, code)
	}
}

// all follows a list's cursors.
func (c client) all(operation string, p params) (items []object) {
	c.Helper()
	next := params{}
	maps.Copy(next, p)
	for {
		page := c.call(operation, next, nil)
		items = append(items, page.list("items")...)
		next["cursor"] = page.text("next")
		if next["cursor"] == "" {
			return items
		}
	}
}

// change acts on the listed records, and requires one outcome of them all.
func (c client) change(want, operation string, p params, fields object, listed ...object) {
	c.Helper()
	var items []object
	for _, l := range listed {
		items = append(items, object{"ref": l["ref"], "version": l["version"]})
	}
	body := object{"items": items, "reason": "ticket 7"}
	maps.Copy(body, fields)
	results := c.call(operation, p, body).list("results")
	c.equal(len(results), len(listed))
	for i, r := range results {
		if r["outcome"] != want || r["ref"] != listed[i]["ref"] {
			c.Fatalf("%s of %v: got %v, want %s", operation, listed[i], r, want)
		}
	}
}

// equal compares values as they print, since JSON's numbers are floats.
func (c client) equal(got, want any) {
	c.Helper()
	if fmt.Sprint(got) != fmt.Sprint(want) {
		c.Errorf("got %v, want %v", got, want)
	}
}

func (c client) await(what string, condition func() bool) {
	c.Helper()
	for deadline := time.Now().Add(time.Minute); !condition(); time.Sleep(10 * time.Millisecond) {
		if time.Now().After(deadline) {
			c.Fatal("timed out waiting for", what)
		}
	}
}

// awaitCount returns the id of a queue or a flow, once the status has a fresh count of it.
func (c client) awaitCount(list, name, field string, want int) (id string) {
	c.Helper()
	c.await(fmt.Sprint(want, " ", field, " in ", name), func() bool {
		for _, o := range c.call("getStatus", nil, nil).list(list) {
			if o["name"] == name && o[field] == float64(want) && o["stale"] == false {
				id = o.text("id")
			}
		}
		return id != ""
	})
	return id
}

// trail describes the entries that a search finds, newest first.
func (c client) trail(search string) (lines []string) {
	c.Helper()
	for _, e := range c.all("listAudit", params{"q": search, "limit": "2"}) {
		c.equal([]any{e["actor"], e["via"], e["address"], e["reason"]}, "[on-call api 127.0.0.1 ticket 7]")
		lines = append(lines, strings.Join([]string{e.text("action"), cmp.Or(e.text("verdict"), e.at("subject").text("kind")), e.text("outcome")}, ":"))
	}
	return lines
}
