// Package senders runs the real proxy against the webhook senders' own libraries for Node.
package senders

import (
	"cmp"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"syscall"
	"testing"

	"github.com/onceward/onceward/test/harness"
)

func TestMain(m *testing.M) { os.Exit(harness.SlowMain(m)) }

// The secrets are in base64, which Standard Webhooks needs and the others do not mind.
const (
	oldSecret = "whsec_b2xkLW9sZC1vbGQtb2xkLW9sZC1vbGQh"
	newSecret = "whsec_bmV3LW5ldy1uZXctbmV3LW5ldy1uZXch"
	publicURL = "https://hooks.example.com"
)

// A kind is one way in which a sender signs. The proxy has a route for each, at its name.
type kind struct{ name, sender, library string }

var kinds = []kind{
	{"stripe", "stripe", "stripe"}, {"github", "github", "github"}, {"shopify", "shopify", "shopify"}, {"slack", "slack", "slack"},
	{"standard", "standard", "standard"}, {"svix", "standard", "svix"},
	{"twilio", "twilio", "twilio"}, {"twilio-json", "twilio", "twilio"}, {"twilio-sha256", "twilio", "twilio256"},
}

// A delivery is a request, and what a library needs to sign or verify it.
type delivery struct {
	Action    string            `json:"action"`
	Library   string            `json:"library"`
	Secret    string            `json:"secret"`
	Tolerance int               `json:"tolerance"` // in seconds
	ID        string            `json:"id"`
	URL       string            `json:"url"`
	Body      string            `json:"body"`
	Headers   map[string]string `json:"headers"`
}

// delivery returns one that is not signed yet. Its body has spacing and escapes that a parser would lose.
func (k kind) delivery(id string) delivery {
	d := delivery{Library: k.library, ID: id, URL: publicURL + "/" + k.name + "?from=a%20b", Tolerance: 300}
	d.Body = fmt.Sprintf(`{ "id": %q, "event_id": %[1]q, "object": "event",  "note": "caf\u00e9 ☕ 100" }`+"\n", id)
	if k.name == "twilio-json" {
		d.URL += fmt.Sprintf("&bodySHA256=%x", sha256.Sum256([]byte(d.Body)))
	} else if k.sender == "twilio" {
		d.Body = "To=%2B15550100&MessageStatus=sent&Body=caf%C3%A9+100&Tag=b&Tag=a&Tag=b&Empty=&a=" + id
	}
	return d
}

// libraries is a Node process that runs testdata/libraries.cjs.
type libraries struct {
	t   *testing.T
	mu  sync.Mutex // held from a question to its answer
	in  *json.Encoder
	out *json.Decoder
}

func startLibraries(t *testing.T) *libraries {
	t.Helper()
	modules, _ := filepath.Abs("../../js/node_modules") // if it fails, nothing is found there
	if _, err := os.Stat(filepath.Join(modules, "standardwebhooks")); err != nil && os.Getenv("CI") != "true" {
		t.Skip("the senders' libraries are missing: run npm ci in js, or scripts/test")
	}
	node := exec.Command("node", "testdata/libraries.cjs")
	node.Env, node.Stderr = append(os.Environ(), "NODE_PATH="+modules), os.Stderr
	in, inErr := node.StdinPipe()
	out, outErr := node.StdoutPipe()
	if err := cmp.Or(inErr, outErr, node.Start()); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		in.Close()
		_ = node.Wait() // a crash has failed a question already
	})
	return &libraries{t: t, in: json.NewEncoder(in), out: json.NewDecoder(out)}
}

func (l *libraries) ask(action string, d delivery, secret string) (headers map[string]string, refusal string) {
	l.mu.Lock()
	defer l.mu.Unlock()
	d.Action, d.Secret = action, secret
	var answer struct {
		Headers map[string]string
		Error   string
	}
	if err := cmp.Or(l.in.Encode(d), l.out.Decode(&answer)); err != nil {
		l.t.Errorf("node: %v", err)
		return nil, err.Error()
	}
	return answer.Headers, answer.Error
}

func (l *libraries) sign(d delivery, secret string) delivery {
	var refusal string
	d.Headers, refusal = l.ask("sign", d, secret)
	if refusal != "" {
		l.t.Errorf("%s cannot sign: %s", d.Library, refusal)
	}
	return d
}

// refusal returns "" if the library accepts d.
func (l *libraries) refusal(d delivery, secret string) string {
	_, refusal := l.ask("verify", d, secret)
	return refusal
}

// A site is a proxy with a route for each kind, before an upstream that passes each delivery to a function.
type site struct {
	*harness.Proxy
	t          *testing.T
	secretFile string
}

func startSite(t *testing.T, receive func(http.ResponseWriter, delivery), flags ...string) *site {
	t.Helper()
	libraryAt, routes := map[string]string{}, "routes:\n"
	for _, k := range kinds {
		libraryAt["/"+k.name] = k.library
		routes += fmt.Sprintf("  - {path: /%s, sender: %s}\n", k.name, k.sender)
	}
	upstream := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body) // a part of one fails the test's check
		d := delivery{Library: libraryAt[r.URL.Path], URL: publicURL + r.RequestURI, Body: string(body), Tolerance: 300, Headers: map[string]string{}}
		for name := range r.Header {
			d.Headers[strings.ToLower(name)] = r.Header.Get(name)
		}
		receive(w, d)
	}))
	t.Cleanup(upstream.Close)
	dir := t.TempDir()
	s, config := &site{t: t, secretFile: filepath.Join(dir, "secrets")}, filepath.Join(dir, "onceward.yaml")
	s.write(s.secretFile, oldSecret)
	s.write(config, routes)
	s.Proxy = harness.StartProxy(t, upstream.URL, harness.SQLite(t),
		append(flags, "--config", config, "--secret-file", s.secretFile, "--public-url", publicURL)...)
	return s
}

func (s *site) write(path, text string) {
	s.t.Helper()
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		s.t.Fatal(err)
	}
}

// reload gives the proxy other secrets, and waits until it has logged want.
func (s *site) reload(want string, secrets ...string) {
	s.t.Helper()
	s.write(s.secretFile, strings.Join(secrets, "\r\n"))
	before := len(s.Log())
	s.Signal(syscall.SIGHUP)
	harness.Eventually(s.t, want, func() bool { return strings.Contains(s.Log()[before:], want) })
}

func (s *site) send(method string, d delivery) harness.Answer {
	header := []string{"Content-Type", "application/x-www-form-urlencoded"}
	if strings.HasPrefix(d.Body, "{") {
		header[1] = "application/json"
	}
	for name, value := range d.Headers {
		header = append(header, name, value)
	}
	return s.Send(method, strings.TrimPrefix(d.URL, publicURL), d.Body, header...)
}

func (s *site) post(d delivery) harness.Answer { return s.send(http.MethodPost, d) }
