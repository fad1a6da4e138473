package cli

import (
	"bufio"
	"context"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/onceward/onceward/store/sqlitestore"
)

func TestTheConsoleRefusesToStart(t *testing.T) {
	store := "--store=sqlite:" + filepath.Join(t.TempDir(), "missing.db")
	for want, args := range map[string][]string{
		"is not loopback, so it needs a token": {"console", store, "--listen=:0"},
		"missing.db":                           {"console", store, "--listen=127.0.0.1:0"},
	} {
		var stderr strings.Builder
		if code := Run(t.Context(), args, nil, io.Discard, &stderr); code == 0 || !strings.Contains(stderr.String(), want) {
			t.Errorf("%v: got %d, %s", args, code, &stderr)
		}
	}
}

func TestTheConsoleServesAStoreToTheHoldersOfTokens(t *testing.T) {
	const secret = "only-for-reading"
	file, tokens := filepath.Join(t.TempDir(), "keys.db"), filepath.Join(t.TempDir(), "tokens")
	store, err := sqlitestore.Open(t.Context(), file)
	if err != nil {
		t.Fatal(err)
	}
	defer store.Close()
	if err := os.WriteFile(tokens, []byte("prometheus read-only "+secret+"\r\n"), 0o600); err != nil {
		t.Fatal(err)
	}
	ctx, stop := context.WithCancel(t.Context())
	out, stdout := io.Pipe()
	exit := make(chan int)
	go func() {
		code := Run(ctx, []string{"console", "--store=sqlite:" + file, "--listen=127.0.0.1:0", "--admin-token-file=" + tokens, "--audit-retention=30d"}, nil, stdout, t.Output())
		stdout.Close()
		exit <- code
	}()
	defer func() {
		stop()
		if <-exit != 0 {
			t.Error("it did not stop cleanly")
		}
	}()
	line, _ := bufio.NewReader(out).ReadString('\n')
	base := strings.TrimSpace(strings.TrimPrefix(line, "console on "))
	for _, tc := range []struct{ path, secret, want string }{
		{"/", "", "<html"},
		{"/api/v1/status", "", "token_required"},
		{"/api/v1/status", secret, `{"name":"prometheus","read_only":true}`},
		{"/metrics", secret, "onceward_keys_in_doubt"},
	} {
		req, _ := http.NewRequestWithContext(ctx, http.MethodGet, base+tc.path, nil)
		req.Header.Set("Authorization", "Bearer "+tc.secret)
		res, err := http.DefaultClient.Do(req)
		if err != nil {
			t.Fatal(err)
		}
		body, _ := io.ReadAll(res.Body)
		res.Body.Close()
		if !strings.Contains(string(body), tc.want) {
			t.Errorf("%s: got %d %s", tc.path, res.StatusCode, body)
		}
	}
}
