//go:build unix

// Package deploy_test runs the real program as deploy/ and docs/deployment.md say to.
package deploy_test

import (
	"encoding/json"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/onceward/onceward/test/harness"
)

func TestMain(m *testing.M) { os.Exit(harness.SlowMain(m)) }

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// read takes a path from the top of the repository.
func read(t *testing.T, path string) string {
	t.Helper()
	text, err := os.ReadFile(filepath.Join("../..", path))
	check(t, err)
	return string(text)
}

// printed returns the guide's first block in this language.
func printed(t *testing.T, language string) string {
	t.Helper()
	_, rest, ok := strings.Cut(read(t, "docs/deployment.md"), "```"+language+"\n")
	if !ok {
		t.Fatalf("the guide has no block of %s", language)
	}
	block, _, _ := strings.Cut(rest, "```")
	return block
}

// An answer is a response as far as it arrived.
type answer struct {
	http.Response
	text string
	err  error
}

func (a answer) replayed() bool { return a.Header.Get("Idempotent-Replayed") == "true" }

var plain = &http.Client{Timeout: harness.Patience, Transport: &http.Transport{}}

// send takes the header as names and values in turn.
func send(client *http.Client, method, url, body string, header ...string) answer {
	req, err := http.NewRequest(method, url, io.NopCloser(strings.NewReader(body))) // so that net/http cannot resend it
	if err != nil {
		return answer{err: err}
	}
	req.ContentLength = int64(len(body))
	for i := 0; i < len(header); i += 2 {
		req.Header.Set(header[i], header[i+1])
	}
	res, err := client.Do(req)
	if err != nil {
		return answer{err: err}
	}
	defer res.Body.Close()
	text, err := io.ReadAll(res.Body)
	return answer{*res, string(text), err}
}

func order(client *http.Client, url, key string, header ...string) answer {
	return send(client, http.MethodPost, url+"/orders", `{"item":"tea"}`, append(header, "Idempotency-Key", key, "Content-Type", "application/json")...)
}

func (a answer) want(t *testing.T, status int, text string) {
	t.Helper()
	if a.err != nil || a.StatusCode != status || !strings.Contains(a.text, text) {
		t.Fatalf("got %d %q (%v), want %d with %q", a.StatusCode, a.text, a.err, status, text)
	}
}

// awaitLine returns the first line of a JSON log that has all these parts.
func awaitLine(t *testing.T, proxy *harness.Proxy, parts ...string) (fields map[string]any) {
	t.Helper()
	defer func() {
		if fields == nil {
			t.Log(proxy.Log())
		}
	}()
	harness.Eventually(t, "a line with "+strings.Join(parts, " and "), func() bool {
	lines:
		for line := range strings.Lines(proxy.Log()) {
			for _, part := range parts {
				if !strings.Contains(line, part) {
					continue lines
				}
			}
			return json.Unmarshal([]byte(line), &fields) == nil
		}
		return false
	})
	return fields
}
