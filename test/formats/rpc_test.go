package formats

import (
	"context"
	"errors"
	"flag"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/structpb"
	"google.golang.org/protobuf/types/known/wrapperspb"

	"github.com/onceward/onceward"
	"github.com/onceward/onceward/internal/rpc"
	"github.com/onceward/onceward/internal/rpcreply"
	"github.com/onceward/onceward/store/sqlitestore"
)

// keptRPC has the records of three calls: their fingerprints, and a reply, a status and a reply that was too large.
const keptRPC = "testdata/rpc1"

var writeRPC = flag.Bool("write-rpc", false, "write "+keptRPC+" before reading it; it must not exist")

var keptAnswers = map[string]rpc.Answer{
	"reply": {Message: wrapperspb.String("made"), Header: rpc.Metadata{"a-bin": {"\x00\xff"}}, Trailer: rpc.Metadata{"cost": {"1", "2"}}},
	"status": {Err: errors.New("no tea"), Header: rpc.Metadata{}, Status: rpc.Status{
		Code: rpcreply.NotFound, Text: "no tea", Details: []rpcreply.Message{{Type: "shop.v1.Lack", Value: []byte{8, 1}}},
	}},
	"large": {Message: wrapperspb.Bytes(make([]byte, 2000))},
}

// callAll makes each kept call on the store in dir.
func callAll(t *testing.T, dir string, handle func(key string) rpc.Answer) map[string]rpc.Answer {
	store, err := sqlitestore.Open(t.Context(), filepath.Join(dir, sqliteFile))
	check(t, err)
	g, err := onceward.New(store, onceward.Logger(nil))
	check(t, err)
	options := rpc.Defaults()
	options.TTL, options.MaxResponse = 0, 1000
	server, err := rpc.NewServer(g, options)
	check(t, err)
	message, err := structpb.NewStruct(map[string]any{"item": "thé", "count": -2.5, "gift": true, "tags": []any{"a", nil}})
	check(t, err)
	got := map[string]rpc.Answer{}
	for key := range keptAnswers {
		r := rpc.Request{Method: "/shop.v1.Orders/Create", Message: message, Header: rpc.Metadata{rpc.KeyHeader: {key}, "authorization": {"kept"}}}
		if key == "status" {
			r.Scope = func() string { return "shop" }
		}
		got[key] = server.Serve(t.Context(), r, func(context.Context) rpc.Answer { return handle(key) })
	}
	check(t, store.Close())
	return got
}

func TestKeptRPCsAreReplayed(t *testing.T) {
	if *writeRPC {
		dir := t.TempDir()
		callAll(t, dir, func(key string) rpc.Answer { return keptAnswers[key] })
		check(t, os.Mkdir(keptRPC, 0o750))
		save(t, keptRPC, sqliteFile, load(t, dir, sqliteFile))
	}
	dir := t.TempDir()
	check(t, os.CopyFS(dir, os.DirFS(keptRPC)))
	answers := callAll(t, dir, func(key string) rpc.Answer {
		t.Fatalf("%s ran again", key)
		return rpc.Answer{}
	})
	for _, key := range []string{"reply", "status"} {
		got, want := answers[key], keptAnswers[key]
		gotMessage, _ := got.Message.(proto.Message)
		wantMessage, _ := want.Message.(proto.Message)
		if !proto.Equal(gotMessage, wantMessage) ||
			!reflect.DeepEqual([]any{got.Status, got.Header, got.Trailer["cost"]}, []any{want.Status, want.Header, want.Trailer["cost"]}) {
			t.Errorf("%s got %+v, want %+v", key, got, want)
		}
	}
	if got := answers["large"].Status; !strings.Contains(got.Text, "too large") {
		t.Errorf("the large reply got %+v", got)
	}
}
