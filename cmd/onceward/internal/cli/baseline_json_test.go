package cli

import (
	"cmp"
	"encoding"
	"encoding/json"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/onceward/onceward/cmd/onceward/internal/baseline"
	"github.com/onceward/onceward/cmd/onceward/internal/transfer"
)

// printedBy returns the type that a command gives to its printer for people, and so to JSON too.
func printedBy[T any](printer[T]) reflect.Type { return reflect.TypeFor[T]() }

// jsonElements has the type of the elements that each command prints with --json.
var jsonElements = map[string]reflect.Type{
	"audit list":      printedBy(auditTable{}),
	"audit retention": reflect.TypeFor[retentionView](),
	"flows abort":     printedBy(settledFlowLines{}),
	"flows discard":   printedBy(settledFlowLines{}),
	"flows get":       printedBy(flowDetails{}),
	"flows list":      printedBy(flowsTable{}),
	"flows resolve":   printedBy(settledFlowLines{}),
	"flows retry":     printedBy(settledFlowLines{}),
	"journal discard": printedBy(settledLines{}),
	"journal list":    printedBy(&eventTable{}),
	"journal retry":   printedBy(settledLines{}),
	"journal verify":  reflect.TypeFor[healthView](),
	"keys export":     reflect.TypeFor[transfer.Exported](),
	"keys forget":     printedBy(outcomeLines{}),
	"keys get":        printedBy(&keyDetails{}),
	"keys import":     reflect.TypeFor[transfer.Imported](),
	"keys list":       printedBy(&keysTable{}),
	"keys redact":     printedBy(outcomeLines{}),
	"keys resolve":    printedBy(outcomeLines{}),
	"outbox discard":  printedBy(settledOutboxLines{}),
	"outbox list":     printedBy(outboxTable{}),
	"outbox retry":    printedBy(settledOutboxLines{}),
}

func TestJSONFieldsMatchTheirBaseline(t *testing.T) {
	var lines []string
	for commands := newRootCommand().Commands(); len(commands) > 0; {
		cmd := commands[0]
		commands = append(commands[1:len(commands):len(commands)], cmd.Commands()...)
		if cmd.HasSubCommands() || cmd.Flag("json") == nil {
			continue
		}
		name := strings.TrimPrefix(cmd.CommandPath(), "onceward ")
		element, listed := jsonElements[name]
		if !listed {
			t.Fatalf("%s has --json: add it to jsonElements", name)
		}
		lines = append(lines, jsonFields(t, name+" ", element)...)
	}
	baseline.Check(t, "../../../../api/json-fields.txt", lines)
}

// jsonFields has a line for each field of a struct, and for those inside it.
func jsonFields(t *testing.T, path string, object reflect.Type) (lines []string) {
	for field := range object.Fields() {
		name, options, _ := strings.Cut(field.Tag.Get("json"), ",")
		switch {
		case name == "-" || !field.IsExported() && !field.Anonymous:
		case field.Anonymous && name == "":
			lines = append(lines, jsonFields(t, path, field.Type)...)
		default:
			inner := jsonValue(t, path+"."+cmp.Or(name, field.Name), field.Type)
			if options != "" {
				inner[0] += ", " + options
			}
			lines = append(lines, inner...)
		}
	}
	return lines
}

// jsonValue describes the value at path in its first line, and what it holds in the rest.
func jsonValue(t *testing.T, path string, typ reflect.Type) []string {
	is := func(kind string, inner ...string) []string { return slices.Insert(inner, 0, path+" is "+kind) }
	switch pointer, zero := reflect.PointerTo(typ), reflect.Zero(typ); {
	case typ == reflect.TypeFor[time.Time]():
		return is("time")
	case pointer.Implements(reflect.TypeFor[json.Marshaler]()), pointer.Implements(reflect.TypeFor[encoding.TextMarshaler]()):
		// Its fields say nothing of its JSON.
	case typ.Kind() == reflect.Pointer:
		return jsonValue(t, path, typ.Elem())
	case typ.Kind() == reflect.Struct:
		return is("object", jsonFields(t, path, typ)...)
	case typ.Kind() == reflect.Map:
		return is("object", jsonValue(t, path+".*", typ.Elem())...)
	case typ.Kind() == reflect.Slice && typ.Elem().Kind() == reflect.Uint8:
		return is("base64")
	case typ.Kind() == reflect.Slice:
		return is("array", jsonValue(t, path+"[]", typ.Elem())...)
	case typ.Kind() == reflect.String:
		return is("string")
	case typ.Kind() == reflect.Bool:
		return is("boolean")
	case zero.CanInt() || zero.CanUint():
		return is("integer")
	case zero.CanFloat():
		return is("number")
	}
	t.Fatalf("%s is a %v, whose JSON this test cannot describe", path, typ)
	return nil
}
