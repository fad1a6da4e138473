package keys_test

import (
	"context"
	"errors"
	"fmt"
	"log"
	"strconv"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/onceward/onceward"
	"github.com/onceward/onceward/internal/operator/keys"
	"github.com/onceward/onceward/oncehttp"
	"github.com/onceward/onceward/store/memstore"
)

func newGuard() *onceward.Guard {
	g, err := onceward.New(memstore.New(), onceward.Logger(nil))
	if err != nil {
		log.Fatal(err)
	}
	return g
}

func doubtRequest(g *onceward.Guard, key, scope string) {
	call, err := g.Begin(context.Background(), "http", oncehttp.JoinKey(key, scope), onceward.Note("POST /orders"))
	if err != nil {
		log.Fatal(err)
	}
	call.Doubt("timed out")
}

func ExampleOne() {
	ctx, g := context.Background(), newGuard()
	doubtRequest(g, "order-1", "alice")

	found, err := keys.One(ctx, g, keys.Filter{}, `"order-1"`, 0)
	if err != nil {
		log.Fatal(err)
	}
	r := found[0]
	fmt.Println(r.ClientKey, r.State, r.Method, r.Path, r.Caller == keys.CallerOf("alice"))
	fmt.Println(keys.DidNotHappen().Apply(ctx, g, r))
	// Output:
	// order-1 in-doubt POST /orders true
	// <nil>
}

func TestOlderThanSelectsByAge(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		g := newGuard()
		doubtRequest(g, "old", "")
		time.Sleep(time.Hour)
		doubtRequest(g, "new", "")
		var got []string
		for r, err := range keys.List(t.Context(), g, keys.Filter{OlderThan: time.Minute}) {
			if err != nil {
				t.Fatal(err)
			}
			got = append(got, fmt.Sprint(r.ClientKey, " ", r.View(false).AgeSeconds))
		}
		if len(got) != 1 || got[0] != "old 3600" {
			t.Errorf("got %q", got)
		}
	})
}

func TestAKeyOfManyCallersYieldsFewRivalsYetAnyCanBePinned(t *testing.T) {
	g := newGuard()
	for i := range 100 {
		doubtRequest(g, "1", strconv.Itoa(i))
	}
	found, err := keys.One(t.Context(), g, keys.Filter{}, "1", 0)
	if !errors.Is(err, keys.ErrAmbiguous) || len(found) != 20 {
		t.Fatalf("got %d records and %v", len(found), err)
	}
	for r := range keys.List(t.Context(), g, keys.Filter{}) {
		if found, err := keys.One(t.Context(), g, keys.Filter{}, "1", r.Version); err != nil || found[0].Key != r.Key {
			t.Fatalf("pinning %q: %v", r.Key, err)
		}
	}
}

func FuzzPrintableIsInertAndReadsBack(f *testing.F) {
	for _, s := range []string{"a", "a ", `"a"`, "\x1b[2J", "\u009b", "\u202e", "\xff\x00", "a\tb"} {
		f.Add(s)
	}
	f.Fuzz(func(t *testing.T, s string) {
		shown := keys.Printable(s)
		if strings.ContainsFunc(shown, func(r rune) bool { return !strconv.IsPrint(r) }) {
			t.Fatalf("%q is shown as %q", s, shown)
		}
		if strings.HasPrefix(shown, `"`) {
			shown, _ = strconv.Unquote(shown)
		}
		if shown != s {
			t.Fatalf("%q reads back as %q", s, shown)
		}
	})
}
