package adminapi_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"

	"github.com/onceward/onceward"
	"github.com/onceward/onceward/oncehttp"
)

var errNoAnswer = onceward.InDoubt(errors.New("no answer"))

func keysAreListedAndSettled(c client) {
	guarded, err := oncehttp.Middleware(c.guard, oncehttp.Scope(func(*http.Request) string { return "shop" }))
	c.must(err)
	ran := 0
	service := guarded(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		ran++
		if r.URL.Path != "/orders" {
			oncehttp.MarkInDoubt(r.Context())
		}
		w.WriteHeader(http.StatusCreated)
		_, _ = io.WriteString(w, secret)
	}))
	post := func(path, key string) *httptest.ResponseRecorder {
		req, w := httptest.NewRequest(http.MethodPost, path, strings.NewReader("{}")), httptest.NewRecorder()
		req.Header.Set("Idempotency-Key", key)
		service.ServeHTTP(w, req)
		return w
	}
	find := func(key string) object {
		return c.call("getKey", params{"ref": c.all("listKeys", params{"q": `"` + key + `"`})[0].text("ref")}, nil)
	}
	for i := range 12 {
		post([]string{"/charges", "/refunds"}[i%2], fmt.Sprint("pay-", i))
	}
	post("/orders", "order")
	_, _ = onceward.Do(c.Context(), c.guard, "mail/\xff", "<b>\xfe", func(context.Context) (int, error) { return 0, errNoAnswer })
	c.await("the count", func() bool { return c.call("getStatus", nil, nil).at("in_doubt")["count"] == 13.0 })
	takesEachParameter(c, "listKeys", nil)

	refunds := c.all("listKeys", params{"state": "in-doubt", "path": "/refunds", "limit": "4"})
	c.equal(len(refunds), 6)
	c.equal(len(c.all("listKeys", params{"older_than": "1d"})), 0)
	c.change("done", "resolveKeys", nil, object{"happened": false, "dry_run": true}, refunds...)
	c.change("refused", "resolveKeys", nil, object{"happened": true, "result": "1"}, refunds...)
	c.change("done", "resolveKeys", nil, object{"happened": false}, refunds...)
	c.change("changed", "resolveKeys", nil, object{"happened": false}, refunds...)
	c.equal(c.call("getKey", params{"ref": refunds[0].text("ref")}, nil).at("retry")["kind"], "runs")

	c.change("done", "resolveKeys", nil, object{"happened": true, "result": "7"}, c.all("listKeys", params{"name": "mail/\xff"})...)
	sent, err := onceward.Do(c.Context(), c.guard, "mail/\xff", "<b>\xfe", func(context.Context) (int, error) { return 0, nil })
	c.equal([]any{sent, err}, "[7 <nil>]")

	charge := find("pay-0")
	empty := object{"happened": true, "status": 200, "items": []object{{"ref": charge["ref"], "version": charge["version"]}}}
	c.refuses(http.StatusUnprocessableEntity, "warnings", "resolveKeys", nil, empty)
	c.change("done", "resolveKeys", nil, object{"happened": true, "status": 200, "accept_warnings": true}, charge)
	c.change("done", "correctKeys", nil, object{"happened": true, "status": 201, "body": `{"id":7}`, "headers": object{"location": []string{"/7"}}}, find("pay-0"))
	w := post("/charges", "pay-0")
	c.equal([]any{w.Code, w.Header().Get("Location"), w.Body}, `[201 /7 {"id":7}]`)
	c.equal(c.trail("pay-0"), "[correct:happened:done resolve:happened:done]")
	c.equal(find("pay-0").list("history")[0]["by_hand"], true)

	c.change("done", "redactKeys", nil, nil, find("order"))
	before := ran
	c.equal([]any{strings.Contains(post("/orders", "order").Body.String(), secret), ran, find("order")["redacted"]}, []any{false, before, true})
	c.change("done", "forgetKeys", nil, nil, find("order"))
	c.equal([]any{post("/orders", "order").Body, ran}, []any{secret, before + 1})
	c.equal(c.trail("/orders"), "[forget:key:done redact:key:done]")
	takesEachParameter(c, "listAudit", nil)
}
