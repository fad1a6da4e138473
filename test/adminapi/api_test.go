package adminapi_test

import (
	"fmt"
	"net/http"
	"path/filepath"
	"testing"

	"github.com/getkin/kin-openapi/openapi3"

	"github.com/onceward/onceward/internal/testserver"
	"github.com/onceward/onceward/test/connect"
)

// secret is in every stored body, result, event and input, and may be in no answer.
const secret = "card-4242"

func TestSQLStores(t *testing.T) {
	for _, name := range []string{"SQLite", "PostgreSQL"} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			d, succeeded := connect.Databases[name](t), map[string]bool{}
			store, _ := d.Fresh(t).Open(t)
			c := newClient(t, store, succeeded)
			c.call("getOpenAPI", nil, nil)
			noTablesAreCreated(c, store)
			keysAreListedAndSettled(c)
			outboxEventsAreListedAndSettled(c, store)
			aProxysOutboxIsReadOnly(c)
			runsAreListedAndSteered(c)
			for operation := range c.routes {
				if !succeeded[operation] {
					t.Errorf("no test has used %s", operation)
				}
			}
		})
	}
}

func TestRedis(t *testing.T) {
	t.Parallel()
	server := testserver.Redis(t)
	c := newClient(t, connect.Redis(t, server.URL), map[string]bool{})
	keysAreListedAndSettled(c)
	c.refuses(http.StatusNotFound, "not_found", "listRuns", params{"flow": "YQ"}, nil)

	storeIs := func(state string) (status object) {
		c.await("a store that is "+state, func() bool {
			status = c.call("getStatus", nil, nil)
			return status.at("store")["state"] == state
		})
		return status
	}
	server.Pause()
	c.equal(storeIs("down").at("in_doubt")["stale"], true)
	server.Resume()
	storeIs("ok")
	c.await("a fresh count", func() bool { return c.call("getStatus", nil, nil).at("in_doubt")["stale"] == false })
}

func TestEveryOperationRefusesAsDescribed(t *testing.T) {
	c := newClient(t, connect.SQLite(t, filepath.Join(t.TempDir(), "keys.db")), map[string]bool{})
	stranger, watcher := c, c
	stranger.token, watcher.token = "wrong", reader
	for operation, route := range c.routes {
		p := params{}
		for _, param := range route.Operation.Parameters {
			if param.Value.In == openapi3.ParameterInPath {
				p[param.Value.Name] = "x"
			}
		}
		stranger.refuses(http.StatusUnauthorized, "token_required", operation, p, nil)
		if route.Method == http.MethodPost {
			watcher.refuses(http.StatusForbidden, "read_only", operation, p, object{})
			c.refuses(http.StatusBadRequest, "bad_request", operation, p, object{})
		} else if len(p) > 0 {
			c.refuses(http.StatusNotFound, "not_found", operation, p, nil)
		}
	}
}

// takesEachParameter tries each value that the file lists for a query's parameters, or else a number.
func takesEachParameter(c client, operation string, path params) {
	c.Helper()
	for _, ref := range c.routes[operation].Operation.Parameters {
		param := ref.Value
		if param.In != openapi3.ParameterInQuery {
			continue
		}
		values := param.Schema.Value.Enum
		if len(values) == 0 {
			values = []any{200}
		}
		for _, value := range values {
			p := params{param.Name: fmt.Sprint(value)}
			for name, id := range path {
				p[name] = id
			}
			if param.Name == "cursor" {
				c.refuses(http.StatusBadRequest, "bad_request", operation, p, nil)
			} else {
				c.call(operation, p, nil)
			}
		}
	}
}
