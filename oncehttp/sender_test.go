package oncehttp_test

import (
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/onceward/onceward/internal/signature"
	"github.com/onceward/onceward/oncehttp"
)

// signedBy returns the headers of a delivery that has the secret "s".
func signedBy(t *testing.T, sender, body string, headers ...string) []string {
	t.Helper()
	v, err := signature.New(signature.Named(sender), []string{"s"})
	if err != nil {
		t.Fatal(err)
	}
	r := httptest.NewRequest(http.MethodPost, "/", nil)
	v.Sign(r, []byte(body), time.Now())
	for name := range r.Header {
		headers = append(headers, name+": "+r.Header.Get(name))
	}
	return headers
}

func TestNothingUnsignedGetsPastASender(t *testing.T) {
	s := startSite(t, echoBody, oncehttp.Skip("/hook"),
		oncehttp.Webhook("/hook", oncehttp.FromSender("stripe", "s")), oncehttp.Webhook("/hook/open", oncehttp.FromJSON("id")))
	const event = `{"id":"evt_1"}`
	for _, line := range []string{
		"POST /hook", "GET /hook", "PUT /hook", "OPTIONS /hook", "POST /hook/x", "POST //hook", "POST /x/../hook", "POST /%68ook",
		"POST /HOOK", "POST /hook;v=1", "POST /hook.json", "POST /hook/../x", "POST /x/..;/hook", "POST /hook%5Cx", "POST /hook/open/..;/x",
	} {
		s.send(line, event).wantProblem(401, "signature-invalid", false)
	}
	s.wantRuns(0)
	s.send("POST /hook", event, signedBy(t, "stripe", event)...).wantFresh(200, event)
	s.send("PUT /hook", event, signedBy(t, "stripe", event)...).wantReplay(200, "")
	s.send("POST /hook", event).wantProblem(401, "signature-invalid", false)
	s.send("POST /hook", "{}").wantProblem(401, "signature-invalid", false)
	s.send("POST /hook/open", event).wantFresh(200, event)
	s.send("POST /hooks", event).wantFresh(200, event)
}

func TestGitHubIDRunsOnceForEachBody(t *testing.T) {
	for _, settings := range [][]oncehttp.Setting{nil, {oncehttp.IgnorePath()}} {
		s := startSite(t, echoBody, oncehttp.Webhook("/hook", oncehttp.FromSender("github", "s"), settings...))
		for _, body := range []string{"app 1", "app 2", "app 3"} {
			s.send("POST /hook", body, signedBy(t, "github", body, "X-GitHub-Delivery: 1")...).wantFresh(200, body)
			s.send("POST /hook", body, signedBy(t, "github", body, "X-GitHub-Delivery: 1")...).wantReplay(200, "")
		}
		s.send("POST /hook", "app 1", signedBy(t, "github", "app 1", "X-GitHub-Delivery: 2")...).wantFresh(200, "app 1")
	}
}

func TestIDsSurviveTheMoveToASenderAndBack(t *testing.T) {
	plain := startSite(t, echoBody, oncehttp.Webhook("/hook", oncehttp.FromHeader("X-GitHub-Delivery")))
	signed := (&site{t: t, Store: plain.Store}).start(echoBody, oncehttp.Webhook("/hook", oncehttp.FromSender("github", "s")))
	for _, path := range []string{"/hook", "/hook/ci"} {
		for id, order := range map[string][2]*site{"there": {plain, signed}, "back": {signed, plain}} {
			headers := signedBy(t, "github", "text", "X-GitHub-Delivery: "+id+path)
			order[0].send("POST "+path, "text", headers...).wantFresh(200, "text")
			order[1].send("POST "+path, "text", headers...).wantReplay(200, "")
		}
	}
}

func TestSlackCommandRunsOnceAndKeepsItsAnswer(t *testing.T) {
	s := startSite(t, echoBody, oncehttp.Webhook("/", oncehttp.FromSender("slack", "s")))
	for body, replayed := range map[string]string{"trigger_id=1": "trigger_id=1", "trigger_id=2": "trigger_id=2", `{"event_id":"Ev1"}`: ""} {
		headers := signedBy(t, "slack", body)
		s.send("POST /", body, headers...).wantFresh(200, body)
		s.send("POST /", body, headers...).wantReplay(200, replayed)
	}
}

func TestSenderThatWouldCheckNothingIsRefused(t *testing.T) {
	g, stripe := startSite(t, echoBody).guard, oncehttp.FromSender("stripe", "s")
	for want, option := range map[string]oncehttp.Option{
		"only for Webhook": oncehttp.KeyFrom(stripe),
		"two senders":      oncehttp.Webhook("/", oncehttp.FromAll(stripe, stripe)),
		"is empty":         oncehttp.Webhook("/", oncehttp.FromSender("stripe", "")),
		"public URL":       oncehttp.Webhook("/", oncehttp.FromSender("twilio", "s")),
		"":                 oncehttp.Webhook("/", oncehttp.FromSender("twilio", "s"), oncehttp.PublicURL("https://example.com")),
	} {
		if _, err := oncehttp.Middleware(g, option); (err == nil) != (want == "") || (err != nil && !strings.Contains(err.Error(), want)) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

func TestOneSendersSecretDoesNotOpenAnothersPath(t *testing.T) {
	s := startSite(t, echoBody,
		oncehttp.Webhook("/hooks/github", oncehttp.FromSender("github", "s")), oncehttp.Webhook("/hooks/pay", oncehttp.FromSender("stripe", "other")))
	headers := signedBy(t, "github", "text", "X-GitHub-Delivery: 1")
	for _, path := range []string{"/hooks/github/../pay", "/hooks/github/%2e%2e/pay", "/hooks/github/..;/pay", "/hooks/pay/../github", "/hooks/./github"} {
		s.send("POST "+path, "text", headers...).wantProblem(401, "signature-invalid", false)
	}
	s.wantRuns(0)
	s.send("POST /hooks/github/.a..b", "text", headers...).wantFresh(200, "text")
}

func TestStripeCardAuthorizationKeepsItsAnswer(t *testing.T) {
	s := startSite(t, echoBody, oncehttp.Webhook("/", oncehttp.FromSender("stripe", "s")))
	const event = `{"id":"evt_1","type":"issuing_authorization.request"}`
	s.send("POST /", event, signedBy(t, "stripe", event)...).wantFresh(200, event)
	s.send("POST /", event, signedBy(t, "stripe", event)...).wantReplay(200, event)
}
