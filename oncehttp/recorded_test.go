package oncehttp_test

import (
	"net/http"
	"net/http/httptest"
	"reflect"
	"strings"
	"testing"

	"github.com/onceward/onceward"
	"github.com/onceward/onceward/oncehttp"
	"github.com/onceward/onceward/store/memstore"
)

func TestARequestInDoubtCanBeDescribed(t *testing.T) {
	long := "/" + strings.Repeat("p", 2000)
	record := []oncehttp.Option{oncehttp.RecordHeaders("x-tenant", "X-Absent", "host")}
	for name, c := range map[string]struct {
		opts         []oncehttp.Option
		path, tenant string
		want         *oncehttp.Request
	}{
		"from its note":        {nil, "/a%2Fb", "t", &oncehttp.Request{Key: "k", Method: "POST", Path: "/a%2Fb", Header: http.Header{}}},
		"a note that is cut":   {nil, long, "t", nil},
		"from its memo":        {record, long, "t", &oncehttp.Request{Key: "k", Method: "POST", Path: long, Host: "example.com", Header: http.Header{"X-Tenant": {"t"}, "Host": {"example.com"}}}},
		"headers over 128 KiB": {record, "/", strings.Repeat("t", 128<<10), nil},
	} {
		t.Run(name, func(t *testing.T) {
			g, err := onceward.New(memstore.New(), onceward.Logger(nil))
			if err != nil {
				t.Fatal(err)
			}
			once, err := oncehttp.Middleware(g, c.opts...)
			if err != nil {
				t.Fatal(err)
			}
			r := httptest.NewRequestWithContext(t.Context(), http.MethodPost, c.path+"?secret=1", nil)
			r.Header = http.Header{"Idempotency-Key": {"k"}, "X-Tenant": {c.tenant}, "Authorization": {"secret"}}
			once(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) { oncehttp.MarkInDoubt(r.Context()) })).ServeHTTP(httptest.NewRecorder(), r)

			e, err := g.Get(t.Context(), "http", "k")
			if err != nil || e.State != onceward.StateInDoubt {
				t.Fatal(e.State, err)
			}
			got, err := oncehttp.ParseRequest(e)
			if (err != nil) != (c.want == nil) || (c.want != nil && !reflect.DeepEqual(got, *c.want)) {
				t.Fatalf("got %+v and %v, want %+v", got, err, c.want)
			}
		})
	}
}

func TestAnIDThatWasCutIsNotPassedOffAsWhole(t *testing.T) {
	g, err := onceward.New(memstore.New(), onceward.Logger(nil))
	if err != nil {
		t.Fatal(err)
	}
	once, err := oncehttp.Middleware(g, oncehttp.Webhook("/", oncehttp.FromQuery("id")))
	if err != nil {
		t.Fatal(err)
	}
	id := strings.Repeat("i", onceward.MaxKey)
	for _, path := range []string{"/a", "/b"} {
		r := httptest.NewRequestWithContext(t.Context(), http.MethodPost, path+"?id="+id, nil)
		once(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) { oncehttp.MarkInDoubt(r.Context()) })).ServeHTTP(httptest.NewRecorder(), r)
	}
	var whole, refused int
	for e := range g.List(t.Context(), onceward.Query{}) {
		r, err := oncehttp.ParseRequest(e)
		if err != nil {
			refused++
		} else if r.Key == id {
			whole++
		}
	}
	if whole != 1 || refused != 1 {
		t.Errorf("of two deliveries, %d have their id and %d are refused", whole, refused)
	}
}

func FuzzParseRequest(f *testing.F) {
	f.Add([]byte("\x01\x04POST\x01h\x01/\x01\x01X\x01\x01v"), "POST /")
	f.Fuzz(func(t *testing.T, memo []byte, note string) {
		r, err := oncehttp.ParseRequest(onceward.Entry{Key: "k", Memo: memo, Note: note})
		if (err == nil) != (r.Key == "k") {
			t.Fatalf("got %+v and %v", r, err)
		}
	})
}
