package oncehttp_test

import (
	"fmt"
	"log/slog"
	"net/http"
	"strconv"
	"strings"
	"testing"

	"github.com/onceward/onceward/oncehttp"
)

func TestWebhookRunsUntilItGetsA2xx(t *testing.T) {
	overBothProtocols(t, func(_ *testing.T, s *site) {
		s.Outer = recoverTo500
		s.start(func(w http.ResponseWriter, r *http.Request) {
			status, err := strconv.Atoi(r.Header.Get("Answer"))
			if err != nil {
				panic(err)
			}
			answerWith(status, "text")(w, r)
		}, oncehttp.Webhook("/hook", oncehttp.FromHeader("Delivery")))
		s.send("POST /hook", "a", "Delivery: 1", "Answer: 500").wantFresh(500, "text")
		s.send("POST /hook", "b", "Delivery: 1", "Answer: 400").wantFresh(400, "text")
		s.send("POST /hook", "c", "Delivery: 1", "Answer: panic").wantFresh(500, "recovered")
		s.send("POST /hook", "d", "Delivery: 1", "Answer: 202").wantFresh(202, "text")
		s.send("POST /hook/", "e", "Delivery: 1", "Authorization: other").wantReplay(202, "")
		s.wantRuns(4)
	})
}

func TestWebhookIDIsAStringOrAnExactNumber(t *testing.T) {
	s := startSite(t, echoBody, oncehttp.Webhook("/", oncehttp.FromJSON("data.id")))
	for _, id := range []string{`"evt_1"`, `"EVT_1"`, `9007199254740992`, `9007199254740993`} {
		body := `{"data":{"id":` + id + `}}`
		s.send("POST /", body).wantFresh(200, body)
		s.send("POST /", `{"attempt":2,`+body[1:]).wantReplay(200, "")
	}
	s.send("POST /", `{"data":{"id":"\ud800"}}`).wantProblem(400, "key-invalid", false)
}

func TestEachWebhookPrefixHasItsOwnKeys(t *testing.T) {
	id := oncehttp.FromHeader("Idempotency-Key")
	s := startSite(t, echoBody, oncehttp.Webhook("/a", id), oncehttp.Webhook("/a/b", id))
	for _, line := range []string{"POST /a", "POST /a/b", "POST /ab"} {
		s.send(line, "text", keyK).wantFresh(200, "text")
		s.send(line, "text", keyK).wantHeader("Idempotent-Replayed", "true")
	}
}

// A logLines takes what a slog handler writes, one record at a time.
type logLines chan string

func (l logLines) Write(p []byte) (int, error) {
	l <- string(p)
	return len(p), nil
}

func TestDeliveryWithNoIDPassesThroughAndIsLogged(t *testing.T) {
	lines := make(logLines, 100)
	s := &site{t: t, Log: slog.NewTextHandler(lines, nil)}
	s.start(echoBody, oncehttp.Webhook("/", oncehttp.FromJSON("id")), oncehttp.RequireKey())
	for _, body := range []string{`{}`, `{"id":null}`, `{"id":""}`, `{"id":{}}`, `{"ID":1}`, `not JSON`} {
		for range 2 {
			s.send("POST /", body).wantFresh(200, body)
			if len(lines) != 1 || !strings.Contains(<-lines, "no id") {
				t.Fatalf("%s was not logged once", body)
			}
		}
	}
}

func TestWebhookIDCanComeFromAnywhereAndHaveParts(t *testing.T) {
	const (
		form      = "Content-Type: application/x-www-form-urlencoded"
		multipart = "Content-Type: multipart/form-data; boundary=b"
		part      = "--b\r\nContent-Disposition: form-data; name=\"sid\"\r\n\r\n%s\r\n--b--\r\n"
	)
	type delivery struct{ target, body, header string }
	for name, c := range map[string]struct {
		source    oncehttp.Source
		different []delivery
	}{
		"form":      {oncehttp.FromForm("sid"), []delivery{{"/", "a=1&sid=1", form}, {"/", "a=1&sid=2", form}}},
		"multipart": {oncehttp.FromForm("sid"), []delivery{{"/", fmt.Sprintf(part, "1"), multipart}, {"/", fmt.Sprintf(part, "2"), multipart}}},
		"query":     {oncehttp.FromQuery("id"), []delivery{{"/?id=1", "", "A: b"}, {"/?id=2", "", "A: b"}}},
		"element": {oncehttp.FromJSON("items.1.id"), []delivery{
			{"/", `{"items":[0,{"id":1}]}`, "A: b"}, {"/", `{"items":[0,{"id":2}]}`, "A: b"}, {"/", `{"items":{"1":{"id":3}}}`, "A: b"},
		}},
		"parts": {oncehttp.FromAll(oncehttp.FromJSON("source"), oncehttp.FromJSON("id")), []delivery{
			{"/", `{"source":"a","id":"1"}`, "A: b"}, {"/", `{"source":"b","id":"1"}`, "A: b"},
			{"/", `{"source":"a|b","id":"c"}`, "A: b"}, {"/", `{"source":"a","id":"b|c"}`, "A: b"},
			{"/", `{"source":"a\\","id":"b|c"}`, "A: b"}, {"/", `{"source":"a|b\\","id":"c"}`, "A: b"},
		}},
		"scope": {oncehttp.FromAll(oncehttp.FromScope(), oncehttp.FromJSON("id")), []delivery{
			{"/", `{"id":1}`, "User: ann"}, {"/", `{"id":1}`, "User: bob"},
		}},
		"host": {oncehttp.FromAll(oncehttp.FromHeader("Host"), oncehttp.FromJSON("id")), []delivery{
			{"/", `{"id":1}`, "Host: ann.test"}, {"/", `{"id":1}`, "Host: bob.test"},
		}},
	} {
		t.Run(name, func(t *testing.T) {
			s := startSite(t, echoBody, oncehttp.Webhook("/", c.source), oncehttp.Scope(func(r *http.Request) string { return r.Header.Get("User") }))
			for _, d := range c.different {
				s.send("POST "+d.target, d.body, d.header).wantFresh(200, d.body)
				s.send("POST "+d.target, d.body, d.header).wantReplay(200, "")
			}
		})
	}
}

func TestWebhookSourceThatCanGiveNoIDIsRefused(t *testing.T) {
	g := startSite(t, echoBody).guard
	for want, source := range map[string]oncehttp.Source{
		"needs a part":    oncehttp.FromAll(),
		"no scope is set": oncehttp.FromAll(oncehttp.FromScope(), oncehttp.FromJSON("id")),
		"has no name":     oncehttp.FromForm(""),
		"an empty part":   oncehttp.FromAll(oncehttp.FromQuery("a"), oncehttp.FromJSON("a..b")),
	} {
		if _, err := oncehttp.Middleware(g, oncehttp.Webhook("/", source)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

func TestReplayBodyGivesASenderItsAcknowledgementAgain(t *testing.T) {
	s := startSite(t, answerWith(200, "<Response/>", "Content-Type: text/xml"), oncehttp.Webhook("/", oncehttp.FromHeader("Delivery"), oncehttp.ReplayBody()))
	s.send("POST /", "", "Delivery: 1").wantFresh(200, "<Response/>")
	s.send("POST /", "", "Delivery: 1").wantReplay(200, "<Response/>").wantHeader("Content-Type", "text/xml")
}
