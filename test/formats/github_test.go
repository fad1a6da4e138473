package formats

import (
	"flag"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"sync/atomic"
	"testing"
	"time"

	"github.com/onceward/onceward/internal/signature"
	"github.com/onceward/onceward/test/harness"
)

// keptGitHub has one GitHub id that ran with two bodies. The first is under the id, with a
// fingerprint of 64 bytes for its path and body, and the second is under a key made of all three.
const keptGitHub, gitHubSecret = "testdata/github1", "kept"

var (
	writeGitHub      = flag.Bool("write-github", false, "write "+keptGitHub+" before reading it; it must not exist")
	keptGitHubBodies = []string{`{"app":1}`, `{"app":2}`}
)

// startGitHub returns a proxy on the store in dir, and the count of what reaches its upstream.
func startGitHub(t *testing.T, dir string) (*harness.Proxy, *atomic.Int32) {
	var runs atomic.Int32
	upstream := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { runs.Add(1) }))
	t.Cleanup(upstream.Close)
	save(t, dir, "secret", gitHubSecret)
	return harness.StartProxy(t, upstream.URL, "sqlite:"+filepath.Join(dir, sqliteFile), "--name", "http",
		"--sender", "github", "--secret-file", filepath.Join(dir, "secret"), "--webhook-ttl", "0"), &runs
}

func sendAsGitHub(t *testing.T, proxy *harness.Proxy, path, body string, wantReplay bool) {
	t.Helper()
	v, err := signature.New(signature.Named("github"), []string{gitHubSecret})
	check(t, err)
	signed := httptest.NewRequestWithContext(t.Context(), http.MethodPost, path, nil)
	v.Sign(signed, []byte(body), time.Now())
	got := proxy.Send(http.MethodPost, path, body, "X-GitHub-Delivery", "d-1", "X-Hub-Signature-256", signed.Header.Get("X-Hub-Signature-256"))
	if got.Status != http.StatusOK || got.Replayed != wantReplay {
		t.Errorf("%s at %s got %+v", body, path, got)
	}
}

func writeGitHubRecords(t *testing.T) {
	dir := t.TempDir()
	proxy, _ := startGitHub(t, dir)
	for _, body := range keptGitHubBodies {
		sendAsGitHub(t, proxy, "/hooks", body, false)
	}
	stop(t, proxy)
	check(t, os.Mkdir(keptGitHub, 0o750))
	save(t, keptGitHub, sqliteFile, load(t, dir, sqliteFile))
}

func TestAKeptGitHubIDIsKnownByItsPathAndBody(t *testing.T) {
	if *writeGitHub {
		writeGitHubRecords(t)
	}
	dir := t.TempDir()
	check(t, os.CopyFS(dir, os.DirFS(keptGitHub)))
	proxy, runs := startGitHub(t, dir)
	for _, body := range keptGitHubBodies {
		sendAsGitHub(t, proxy, "/hooks", body, true)
	}
	sendAsGitHub(t, proxy, "/hooks", `{"app":3}`, false)
	sendAsGitHub(t, proxy, "/other", keptGitHubBodies[0], false)
	stop(t, proxy)
	if got := runs.Load(); got != 2 {
		t.Errorf("%d deliveries ran, want the 2 new ones", got)
	}
}
