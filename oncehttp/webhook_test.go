package oncehttp_test

import (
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
		s.send("POST /hook/x", "e", "Delivery: 1", "Authorization: other").wantReplay(202, "")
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
