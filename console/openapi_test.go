package console

import (
	"encoding/json"
	"fmt"
	"os"
	"path"
	"slices"
	"strings"
	"testing"
)

// A node is any part of the OpenAPI file.
type node struct {
	Ref                 string `json:"$ref"`
	Name, In            string
	Type, Default       any
	Minimum, Maximum    any
	MaxItems            any
	Required            any
	Enum                []string
	Schema, Items       *node
	RequestBody         *node
	AllOf, Parameters   []node
	Properties, Content map[string]node
	Responses           map[string]node
}

type document struct {
	Paths      map[string]map[string]node
	Components struct{ Parameters, Schemas map[string]node }
}

func readDocument(t *testing.T) (d document) {
	if err := json.Unmarshal(openAPI, &d); err != nil {
		t.Fatal(err)
	}
	return d
}

func compare(t *testing.T, got, want []string, extra, missing string) {
	t.Helper()
	for _, line := range got {
		if !slices.Contains(want, line) {
			t.Errorf("%s: %s", extra, line)
		}
	}
	for _, line := range want {
		if !slices.Contains(got, line) {
			t.Errorf("%s: %s", missing, line)
		}
	}
}

func TestRoutesAreThoseOfTheOpenAPIFile(t *testing.T) {
	var served, described []string
	for _, rt := range routes {
		served = append(served, rt.method+" "+rt.path)
	}
	for p, methods := range readDocument(t).Paths {
		for method := range methods {
			described = append(described, strings.ToUpper(method)+" "+p)
		}
	}
	compare(t, served, described, "not described", "not served")
}

// promises returns a line for each thing about a schema that a client can rely on. A request's
// required fields are one line, since one more would break clients; a response's are one each.
func (n node) promises(at string, isRequest bool) (lines []string) {
	switch {
	case n.Ref != "":
		return []string{at + " is " + path.Base(n.Ref)}
	case n.Type != nil:
		lines = append(lines, fmt.Sprint(at, " is ", n.Type))
	}
	for word, limit := range map[string]any{"defaults to": n.Default, "is at least": n.Minimum, "is at most": n.Maximum, "holds up to": n.MaxItems} {
		if limit != nil {
			lines = append(lines, fmt.Sprint(at, " ", word, " ", limit))
		}
	}
	for _, value := range n.Enum {
		lines = append(lines, fmt.Sprintf("%s can be %q", at, value))
	}
	required, _ := n.Required.([]any)
	if isRequest && required != nil {
		lines, required = append(lines, fmt.Sprint(at, " needs only ", required)), nil
	}
	for _, name := range required {
		lines = append(lines, fmt.Sprint(at, ".", name, " is always there"))
	}
	for name, property := range n.Properties {
		lines = append(lines, property.promises(at+"."+name, isRequest)...)
	}
	for _, part := range n.AllOf {
		lines = append(lines, part.promises(at, isRequest)...)
	}
	if n.Items != nil {
		lines = append(lines, n.Items.promises(at+"[]", isRequest)...)
	}
	return lines
}

func (d document) promises() (lines []string) {
	requests := map[string]bool{"Item": true}
	for p, methods := range d.Paths {
		for method, op := range methods {
			at := strings.ToUpper(method) + " " + p
			for _, param := range op.Parameters {
				if param.Ref != "" {
					param = d.Components.Parameters[path.Base(param.Ref)]
				}
				name := at + " " + param.In + " " + param.Name
				lines = append(lines, param.Schema.promises(name, true)...)
				if param.Required != true {
					lines = append(lines, name+" is optional")
				}
			}
			if op.RequestBody != nil {
				schema := op.RequestBody.Content["application/json"].Schema
				lines, requests[path.Base(schema.Ref)] = append(lines, schema.promises(at+" request", true)...), true
			}
			lines = append(lines, op.Responses["200"].Content["application/json"].Schema.promises(at+" response", false)...)
		}
	}
	for name, schema := range d.Components.Schemas {
		lines = append(lines, schema.promises(name, requests[name])...)
	}
	slices.Sort(lines)
	return lines
}

func TestTheAPIMatchesItsBaseline(t *testing.T) {
	data, err := os.ReadFile("../api/admin-v1.txt")
	if err != nil {
		t.Fatal(err)
	}
	kept := strings.FieldsFunc(string(data), func(r rune) bool { return r == '\n' || r == '\r' })
	compare(t, readDocument(t).promises(), kept, "add to api/admin-v1.txt", "gone or changed, which breaks clients")
}
