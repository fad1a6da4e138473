package cli

import (
	"bytes"
	"encoding/hex"
	"net"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/onceward/onceward/internal/operator/keys"
	"github.com/onceward/onceward/internal/testserver"
)

// outputOf runs a command, and returns its exit code and all that it printed.
func outputOf(t *testing.T, args ...string) (int, string) {
	t.Helper()
	var out strings.Builder
	code := Run(t.Context(), args, strings.NewReader(""), &out, &out)
	return code, out.String()
}

func TestPasswordIsNeverPrinted(t *testing.T) {
	t.Chdir(t.TempDir())
	// This server refuses a client by quoting its password.
	redis := testserver.Redis(t, "--rename-command", "AUTH", "", "--rename-command", "HELLO", "")
	// This one hangs up. What real SQL servers say is tested with storeurl.
	rude, err := new(net.ListenConfig).Listen(t.Context(), "tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	var accepting sync.WaitGroup
	defer accepting.Wait()
	defer rude.Close()
	accepting.Go(func() {
		for conn, err := rude.Accept(); err == nil; conn, err = rude.Accept() {
			conn.Close()
		}
	})
	for _, scheme := range []string{"redis", "postgres", "mysql", "nosuch", "sqlite:postgres"} {
		addr := rude.Addr().String()
		if scheme == "redis" {
			addr = redis.Addr
		}
		for _, rest := range []string{
			"ann:hush@ADDR/0", "ann:hush@hush@ADDR/0", `ann:hush "hush'\@ADDR/0`, "ann:hush%2Fhush@ADDR/0", "ann:hush%zz@ADDR/0",
			"ann:1/hush@ADDR/0", "ann:1?hush=hush@ADDR/0", "ann:1#hush@ADDR/0", "ann:hush\nhush@ADDR/0", "ann:hush@tcp(ADDR)/0",
			"ann:hush@ADDR:x/0", "ann:hush@ADDR/0?sslmode=x", "ann:hush@ADDR/0?table=-", "127.0.0.1:hush/0",
			"ADDR/0?password=hush", "ADDR/0?password=hush&hush", "ADDR/0?password=hush&hush=hush", "ADDR/0?password=hush@hush",
			"ADDR/0?sslpassword=hush&sslmode=x",
		} {
			url := scheme + "://" + strings.Replace(rest, "ADDR", addr, 1)
			if code, out := outputOf(t, "keys", "list", "--store", url); code == exitOK || strings.Contains(out, "hush") {
				t.Errorf("%q exited with %d: %s", url, code, out)
			}
		}
	}
}

func TestMisplacedURLIsNotPrinted(t *testing.T) {
	t.Chdir(t.TempDir())
	const url = `nosuch://ann:hush "hush@127.0.0.1/0`
	t.Setenv("ONCEWARD_STORE", url)
	for _, args := range [][]string{
		{url}, {"keys", "list", url}, {"keys", "list", "-store=" + url}, {"keys", "import", url}, {"keys", "list", "--limit", url},
		{"keys", "list"}, {"keys", "list", "--help"}, {"proxy", "--help"}, {"keys"},
	} {
		if _, out := outputOf(t, args...); out == "" || strings.Contains(out, "hush") {
			t.Errorf("%q printed %s", args, out)
		}
	}
}

func TestEncryptedResultIsShownOnlyWithItsKey(t *testing.T) {
	key, other := hex.EncodeToString(bytes.Repeat([]byte{1}, 32)), hex.EncodeToString(bytes.Repeat([]byte{2}, 32))
	s, file := newShop(t), filepath.Join(t.TempDir(), "keys")
	if err := os.WriteFile(file, []byte(key), 0o600); err != nil {
		t.Fatal(err)
	}
	s.doubt("a", "")
	s.keys(0, "resolve", "a", "--happened", "--status", "201", "--body", "receipt", "--encryption-key-file", file)

	s.says(0, []string{"list"}, "done", "it is encrypted")
	if got := keysJSON[keys.View](s, 0, "get", "a", "--show-body")[0]; !got.Encrypted || got.Body != nil {
		t.Errorf("without the key: %+v", got)
	}
	for _, path := range []string{"", key} {
		if _, stderr := s.keys(2, "list", "--encryption-key-file", path); strings.Contains(stderr, key) {
			t.Errorf("the key was printed: %s", stderr)
		}
	}
	t.Setenv(keysVariable, other+","+key)
	s.says(0, []string{"get", "a", "--show-body"}, "receipt")
	s.says(2, []string{"list", "--encryption-key-file", file}, "not both")
}
