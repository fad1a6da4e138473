package onceconnect

import (
	"reflect"

	"connectrpc.com/connect"
)

// A replay is a response whose message's type is known only at run time. Connect
// sends whatever Any returns, and the embedded response holds the metadata.
type replay struct {
	*connect.Response[struct{}]
	message any
}

func (r replay) Any() any { return r.message }

// emptyLike returns a response with the message and no metadata. It has the type of
// the handler's own response, if there is one.
func emptyLike(own connect.AnyResponse, message any) connect.AnyResponse {
	if t := reflect.TypeOf(own); t != nil && t.Kind() == reflect.Pointer && t.Elem().PkgPath() == connectPackage {
		res := reflect.New(t.Elem())
		res.Elem().FieldByName("Msg").Set(reflect.ValueOf(message))
		return res.Interface().(connect.AnyResponse)
	}
	return replay{new(connect.Response[struct{}]), message}
}

var connectPackage = reflect.TypeFor[connect.Spec]().PkgPath()
