package rpcreply

import (
	"fmt"
	"strconv"
	"strings"
)

// JSON is the Type of a Body that an operator, who has no schema, wrote in protobuf's JSON form.
// The server converts it at each replay. No message can have this name.
const JSON = "application/json"

// ParseCode reads a code's number, or its name as gRPC or Connect writes it: NOT_FOUND, NotFound or not_found.
func ParseCode(text string) (Code, error) {
	fold := strings.NewReplacer("_", "", "CANCELLED", "CANCELED")
	name := fold.Replace(strings.ToUpper(text))
	for c := OK; c <= Unauthenticated; c++ {
		if name == fold.Replace(c.String()) || text == strconv.Itoa(int(c)) {
			return c, nil
		}
	}
	return 0, fmt.Errorf("%q is not an RPC's status code, such as NOT_FOUND or 5", text)
}
