package rpc

import (
	"database/sql"
	"fmt"
	"strings"
	"time"

	"google.golang.org/protobuf/reflect/protoreflect"

	"github.com/onceward/onceward"
	"github.com/onceward/onceward/internal/txqueue"
)

// largestResponse leaves room for the envelope of a stored result.
const largestResponse = onceward.MaxResult - 1<<20

// Options are what the options of an interceptor set. Those have the documentation.
type Options struct {
	Name, KeyField                  string
	TTL, Wait, ExpireDoubt, Timeout time.Duration
	Policy                          onceward.Policy
	RequireKey, InTx, KeepCookies   bool
	Isolation                       sql.IsolationLevel
	CredentialHeaders, Skip         []string
	MaxResponse, MaxMemory          int64
}

// Defaults returns the options of an interceptor that is given none.
func Defaults() Options {
	return Options{
		Name: "rpc", KeyField: DefaultKeyField, TTL: 24 * time.Hour, Wait: 10 * time.Second,
		MaxResponse: 8 << 20, MaxMemory: 256 << 20,
	}
}

func (o *Options) check() error {
	switch {
	case o.Name == "" || len(o.Name) > onceward.MaxName:
		return fmt.Errorf("the name has %d bytes, and needs 1 to %d", len(o.Name), onceward.MaxName)
	case o.KeyField != "" && !protoreflect.Name(o.KeyField).IsValid():
		return fmt.Errorf("the key's field, %q, is not the name of a protobuf field", o.KeyField)
	case o.MaxResponse <= 0 || o.MaxResponse > largestResponse:
		return fmt.Errorf("the response limit is %d bytes, and must be 1 to %d (14 MiB)", o.MaxResponse, largestResponse)
	case o.MaxMemory <= 0:
		return fmt.Errorf("the memory limit is %d bytes, and must be above zero", o.MaxMemory)
	case o.Timeout < 0:
		return fmt.Errorf("the timeout is %v, and must not be negative", o.Timeout)
	}
	for _, skipped := range o.Skip {
		if !strings.HasPrefix(skipped, "/") || len(skipped) == 1 {
			return fmt.Errorf("what to skip, %q, must look like /package.Service/Method or /package.Service/", skipped)
		}
	}
	return txqueue.CheckIsolation(o.Isolation)
}
