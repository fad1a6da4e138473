package cli

import (
	"strings"
	"testing"

	"github.com/onceward/onceward"
	"github.com/onceward/onceward/internal/rpcreply"
)

// rpcInDoubt leaves the record that an interceptor would. test/rpc_keys_test.go has a real server.
func (s *shop) rpcInDoubt(key, method string) {
	s.begin(key, onceward.Note(rpcreply.Note(method))).Doubt("no answer")
}

func TestMethodSelectsWholeNames(t *testing.T) {
	s := newShop(t)
	s.rpcInDoubt("a", "/shop.Orders/Create")
	s.rpcInDoubt("b", "/shop.Orders/CreateBatch")
	s.rpcInDoubt("c", "/shop.OrdersAdmin/Create")
	s.post("d", "")
	for method, want := range map[string]string{
		"/shop.Orders/Create": "a", "shop.Orders/Create": "a", "/shop.Orders/": "a b", "/shop.Orders": "", "post": "d", "RPC": "",
	} {
		s.lists(want, "--method", method)
	}
	s.says(2, []string{"resolve", "--all", "--did-not-happen", "--method", ""}, "--method is empty")
}

func TestABadVerdictOnAnRPCChangesNothing(t *testing.T) {
	s := newShop(t)
	s.rpcInDoubt("a", "/shop.Orders/Create")
	s.doubt("h", "")
	for _, c := range []struct {
		exit int
		args string
		says string
	}{
		{1, "a --status 201", "use --reply"},
		{1, "a --result 7", "use --reply"},
		{1, "h --reply {}", "use --status"},
		{1, "h --code 5", "use --status"},
		{2, "a --reply {", "not JSON"},
		{2, "a --reply \"\xff\"", "UTF-8"},
		{2, "a --reply-file -", "not JSON"},
		{2, "a --code OK", "needs its reply"},
		{2, "a --code 404", "not an RPC's status code"},
		{2, "a --code 5 --message " + strings.Repeat("x", 1001), "1000 bytes"},
		{2, "a --message no", "give either"},
		{2, "a --reply {} --message no", "give either"},
		{2, "a --reply {} --code 5", "give either"},
		{2, "a --reply {} --status 200", "do not go with"},
		{2, "--all --reply {}", "--method"},
		{2, "--all --reply {} --method /shop.Orders/", "--method"},
		{0, "a --dry-run --reply {}", "The reply is empty"},
		{0, "a --dry-run --reply []", "not a JSON object"},
		{0, "a --dry-run --reply \ufeff{\"id\":7}", "cannot be checked"},
		{0, "a --dry-run --code unavailable --message no", "a fault that will pass"},
		{0, "a --dry-run --code 5", "The message is empty"},
	} {
		s.says(c.exit, append([]string{"resolve", "--happened"}, strings.Split(c.args, " ")...), c.says)
	}
	s.says(2, []string{"resolve", "a", "--did-not-happen", "--code", "5"}, "takes no response")
	s.lists("a h", "--state", "in-doubt")
}
