package console

import (
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
)

func TestMountsUnderAnyPath(t *testing.T) {
	r := newRig(t)
	for _, at := range []string{"", "/ops", "/a/b.c", "/api/v1/console", "/api/v1", "/a%20b"} {
		plain := strings.ReplaceAll(at, "%20", " ")
		for how, h := range map[string]http.Handler{"whole": r, "stripped": http.StripPrefix(plain, r), "stripped with its slash": http.StripPrefix(plain+"/", r)} {
			if at != plain && how != "whole" {
				continue
			}
			t.Run(at+" "+how, func(t *testing.T) {
				server := httptest.NewServer(h)
				defer server.Close()
				// fetch returns where the browser ends up.
				fetch := func(path, accept, wantType string) string {
					req, _ := http.NewRequestWithContext(t.Context(), http.MethodGet, server.URL+path, nil)
					req.Header.Set("Accept", accept)
					resp, err := server.Client().Do(req)
					if err != nil {
						t.Fatal(err)
					}
					defer resp.Body.Close()
					body, _ := io.ReadAll(resp.Body)
					if got := resp.Header.Get("Content-Type"); !strings.HasPrefix(got, wantType) || resp.Header.Get("Content-Security-Policy") != contentPolicy {
						t.Errorf("%s: got %d %s %.80s", path, resp.StatusCode, got, body)
					}
					return resp.Request.URL.RequestURI()
				}
				starts := []string{at + "/?q=1", at + "?q=1"}
				if how == "stripped with its slash" { // which never passes the other on
					starts = starts[:1]
				}
				for _, start := range starts {
					if got := fetch(start, "text/html", "text/html"); got != at+"/?q=1" {
						t.Errorf("%s led to %s", start, got)
					}
				}
				fetch(at+"/main.js", "*/*", "text/javascript")
				fetch(at+"/api/v1/status", "*/*", "application/json")
				fetch(at+"/api/v1/nothing", "*/*", "application/problem+json")
				fetch(at+"/nothing.js", "*/*", "application/problem+json")
			})
		}
	}
}
