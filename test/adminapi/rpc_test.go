package adminapi_test

import (
	"net/http"
	"path/filepath"
	"strings"
	"testing"

	"google.golang.org/grpc/codes"

	"github.com/onceward/onceward/test/connect"
	"github.com/onceward/onceward/test/grpcservice"
)

func TestRPCKeysAreListedAndSettled(t *testing.T) {
	c := newClient(t, connect.SQLite(t, filepath.Join(t.TempDir(), "keys.db")), map[string]bool{})
	service := grpcservice.Start(t, c.guard)
	find := func(key string) object {
		return c.call("getKey", params{"ref": c.all("listKeys", params{"q": key})[0].text("ref")}, nil)
	}
	service.Run("lost", codes.DeadlineExceeded)
	service.Run("made", codes.OK)
	service.Run("refused", codes.NotFound)
	c.equal(len(c.all("listKeys", params{"method": grpcservice.Method})), 3)
	c.equal(len(c.all("listKeys", params{"method": grpcservice.Method + "s"})), 0)
	refused := find("refused")
	c.equal([]any{refused["key"], refused["rpc_method"], refused["rpc_code"], refused["method"]}, []any{"refused", grpcservice.Method, "NOT_FOUND", nil})
	c.equal(len(c.all("listKeys", params{"caller": refused.text("caller"), "state": "in-doubt"})), 1)

	lost := find("lost")
	c.change("refused", "resolveKeys", nil, object{"happened": true, "status": 204}, lost)
	reply := object{"happened": true, "reply": `{"username":"ann"}`, "items": []object{{"ref": lost["ref"], "version": lost["version"]}}}
	c.refuses(http.StatusUnprocessableEntity, "warnings", "resolveKeys", nil, reply)
	reply["accept_warnings"] = true
	c.change("done", "resolveKeys", nil, reply, lost)
	c.equal(service.Retry("lost"), "OK ann")

	c.change("done", "correctKeys", nil, object{"happened": true, "rpc_code": "ALREADY_EXISTS", "rpc_message": "taken"}, find("lost"))
	c.equal(service.Retry("lost"), "AlreadyExists: taken")
	c.equal(find("lost").list("history")[0]["rpc_code"], "ALREADY_EXISTS")
	c.change("done", "correctKeys", nil, object{"happened": false}, find("lost"))
	c.equal(service.Retry("lost"), "ran: OK "+secret)

	c.change("done", "redactKeys", nil, nil, find("made"))
	c.equal(find("made").at("retry")["kind"], "redacted")
	c.equal(strings.HasPrefix(service.Retry("made"), "FailedPrecondition response-not-kept"), true)
}
