package oncehttp_test

import (
	"net/http"
	"strings"
	"testing"

	"github.com/onceward/onceward"
	"github.com/onceward/onceward/oncehttp"
	"github.com/onceward/onceward/store/memstore"
)

const formType = "Content-Type: application/x-www-form-urlencoded"

func TestKeyFromFindsAKeyOrPassesOrRefuses(t *testing.T) {
	inJSON, inForm, inQuery := oncehttp.FromJSON("order.key"), oncehttp.FromForm("key"), oncehttp.FromQuery("key")
	both := oncehttp.FromAll(oncehttp.FromHeader("shop"), inJSON)
	const multipart = "--b\r\nContent-Disposition: form-data; name=\"key\"\r\n\r\nk\r\n--b--\r\n"
	long := strings.Repeat("k", 200)
	for name, c := range map[string]struct {
		source              oncehttp.Source
		query, body, header string
		key, problem        string // with neither, it passes through
	}{
		"a header":             {source: oncehttp.FromHeader("paypal-request-id"), header: `PayPal-Request-Id: "k"`, key: "k"},
		"only the usual one":   {source: oncehttp.FromHeader("PayPal-Request-Id"), header: keyK, body: strings.Repeat("a", 2000)},
		"a JSON string":        {source: inJSON, body: `{"order":{"key":"a|b"}}`, key: "a|b"},
		"a JSON number":        {source: inJSON, body: `{"order":{"key":12345678901234567891}}`, key: "12345678901234567891"},
		"no JSON field":        {source: inJSON, body: `{"key":"k"}`, header: keyK},
		"JSON null":            {source: inJSON, body: `{"order":{"key": null }}`},
		"no JSON":              {source: inJSON, body: "a key"},
		"no body":              {source: inJSON},
		"an empty key":         {source: inJSON, body: `{"order":{"key":""}}`, problem: "key-invalid"},
		"an object":            {source: inJSON, body: `{"order":{"key":{}}}`, problem: "key-invalid"},
		"a caller's separator": {source: inJSON, body: `{"order":{"key":"k\u001fann"}}`, problem: "key-invalid"},
		"lenient JSON":         {source: inJSON, body: `{"order":{"key":"k"},"n":NaN}`, problem: "key-invalid"},
		"UTF-16":               {source: inJSON, body: strings.Join(strings.Split(`{"order":{"key":"k"}}`, ""), "\x00"), problem: "key-invalid"},
		"a compressed body":    {source: inJSON, body: "\x1f\x8b", header: "Content-Encoding: gzip", problem: "key-invalid"},
		"a large body":         {source: inJSON, body: strings.Repeat(" ", 2000), problem: "body-too-large"},
		"a form":               {source: inForm, body: "a=1&key=k", header: formType, key: "k"},
		"a multipart form":     {source: inForm, body: multipart, header: "Content-Type: multipart/form-data; boundary=b", key: "k"},
		"no form field":        {source: inForm, body: "a=%", header: formType},
		"a broken form":        {source: inForm, body: "a=1;key=k", header: formType, problem: "key-invalid"},
		"a query":              {source: inQuery, query: "key=k&key=k", key: "k"},
		"no parameter":         {source: inQuery, query: "a=%", body: strings.Repeat("a", 2000)},
		"two parameters":       {source: inQuery, query: "key=a&key=b", problem: "key-invalid"},
		"a broken query":       {source: inQuery, query: "key=100%", problem: "key-invalid"},
		"all parts":            {source: both, header: "Shop: a|b", body: `{"order":{"key":"c"}}`, key: `a\|b|c`},
		"no part":              {source: both, body: `{}`},
		"the first part":       {source: both, header: "Shop: a", body: `{}`, problem: "key-missing"},
		"the second part":      {source: both, body: `{"order":{"key":"c"}}`, problem: "key-missing"},
		"parts too long":       {source: both, header: "Shop: " + long, body: `{"order":{"key":"` + long + `"}}`, problem: "key-invalid"},
	} {
		t.Run(name, func(t *testing.T) {
			options := []oncehttp.Option{oncehttp.KeyFrom(c.source), oncehttp.MaxBody(1000)}
			send := func(s *site) answer {
				if c.header == "" {
					return s.send("POST /?"+c.query, c.body)
				}
				return s.send("POST /?"+c.query, c.body, c.header)
			}
			s := startSite(t, echoBody, options...)
			switch {
			case c.problem != "":
				send(s).wantHeader("Onceward-Problem", c.problem)
				s.wantRuns(0)
			case c.key != "":
				send(s).wantFresh(200, c.body)
				send(s).wantReplay(200, c.body)
				if e, err := s.guard.Get(t.Context(), "http", c.key); err != nil || e.State != onceward.StateDone {
					t.Errorf("the key %q is %v (error %v)", c.key, e.State, err)
				}
			default:
				send(s).wantFresh(200, c.body)
				send(s).wantFresh(200, c.body)
				send(startSite(t, echoBody, append(options, oncehttp.RequireKey(), oncehttp.MaxBody(5000))...)).wantProblem(400, "key-missing", false)
			}
		})
	}
}

func TestKeyFromTheUsualHeaderFindsKeysStoredWithoutIt(t *testing.T) {
	before := startSite(t, echoBody)
	before.post("Host: shop", "Authorization: ann").wantFresh(200, "order")
	after := (&site{t: t, Store: before.Store}).start(echoBody, oncehttp.KeyFrom(oncehttp.FromHeader("idempotency-key")))
	after.post("Host: shop", "Authorization: ann").wantReplay(200, "order")
}

func TestKeyFromRefusesABodyThatWasConsumed(t *testing.T) {
	s := &site{t: t, Outer: func(w http.ResponseWriter, r *http.Request, next http.Handler) {
		r.Body = http.NoBody
		next.ServeHTTP(w, r)
	}}
	s.start(echoBody, oncehttp.KeyFrom(oncehttp.FromJSON("key"))).send("POST /", `{"key":"k"}`).wantProblem(500, "misconfigured", false)
}

func TestKeyFromRefusesABadSource(t *testing.T) {
	g, err := onceward.New(memstore.New())
	if err != nil {
		t.Fatal(err)
	}
	for _, source := range []oncehttp.Source{
		{}, oncehttp.FromAll(), oncehttp.FromJSON("a..b"), oncehttp.FromQuery(""), oncehttp.FromHeader("host"),
		oncehttp.FromAll(oncehttp.FromScope(), oncehttp.FromJSON("id")),
	} {
		if _, err := oncehttp.Middleware(g, oncehttp.KeyFrom(source)); err == nil {
			t.Errorf("%+v was accepted", source)
		}
	}
}
