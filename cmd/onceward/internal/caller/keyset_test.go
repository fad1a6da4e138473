package caller

import (
	"context"
	"crypto/rand"
	"crypto/rsa"
	"errors"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/go-jose/go-jose/v4"
)

// An issuer publishes its keys in a file.
type issuer struct {
	*testing.T
	path     string
	verifier *Verifier
}

func newIssuer(t *testing.T, keys ...jose.JSONWebKey) *issuer {
	i := &issuer{T: t, path: filepath.Join(t.TempDir(), "keys.json")}
	i.publish(published(keys...))
	i.verifier = &Verifier{Keys: must(KeysInFile(i.path, quiet)), Issuer: "us", Audiences: []string{"shop"}}
	return i
}

func (i *issuer) publish(data []byte) {
	if err := os.WriteFile(i.path, data, 0o600); err != nil {
		i.Fatal(err)
	}
}

func (i *issuer) want(key jose.JSONWebKey, want error) {
	i.Helper()
	if _, err := i.verifier.verify(i.Context(), sign(key, nil)); !errors.Is(err, want) {
		i.Errorf("a token of the key %q got %v, want %v", key.KeyID, err, want)
	}
}

func TestKeysRotateAndOutlastAnOutage(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		a, b, c := newKey("a"), newKey("b"), newKey("c")
		i := newIssuer(t, a)
		i.want(b, errSignature)
		i.publish(published(a, b))
		i.want(b, nil) // though a load has only just ended

		i.publish([]byte("<html>"))
		i.want(c, errNoKeys)
		time.Sleep(24 * time.Hour)
		i.want(a, nil)
		i.want(newKey("a"), errSignature)

		i.publish(published(b, c))
		time.Sleep(refreshAfter + time.Second)
		i.want(b, nil)
		synctest.Wait()
		i.want(a, errSignature)

		i.publish(published(c))
		time.Sleep(distrustAfter + time.Second)
		i.want(b, errSignature)
	})
}

func TestUnknownKeysCannotFloodTheKeyServer(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		i := newIssuer(t, newKey("a"))
		var loads atomic.Int32
		read := i.verifier.Keys.read
		i.verifier.Keys.read = func(ctx context.Context) ([]byte, error) {
			loads.Add(1)
			return read(ctx)
		}
		var tokens sync.WaitGroup
		for n := range 100 {
			time.Sleep(loadPause / 40)
			tokens.Go(func() { i.want(newKey(strconv.Itoa(n)), errSignature) })
		}
		tokens.Wait()
		if loads.Load() != 3 {
			t.Errorf("tokens over two and a half pauses led to %d loads", loads.Load())
		}
	})
}

func TestAURLMustAnswerForItself(t *testing.T) {
	keys := published(newKey("a"))
	mux := http.NewServeMux()
	mux.HandleFunc("/keys", func(w http.ResponseWriter, _ *http.Request) { _, _ = w.Write(keys) })
	mux.HandleFunc("/large", func(w http.ResponseWriter, _ *http.Request) {
		_, _ = w.Write([]byte(string(keys) + strings.Repeat(" ", largestKeySet)))
	})
	mux.Handle("/moved", http.RedirectHandler("/keys", http.StatusFound))
	server := httptest.NewServer(mux)
	defer server.Close()
	for path, good := range map[string]bool{"/keys": true, "/large": false, "/moved": false, "/absent": false} {
		set := must(KeysAt(server.URL+path, quiet))
		if _, err := set.fresh(t.Context()); (err == nil) != good {
			t.Errorf("%s: %v", path, err)
		}
	}
}

func TestUnusableKeysAreSkipped(t *testing.T) {
	encrypting := newKey("e")
	encrypting.Use = "enc"
	weak := jose.JSONWebKey{Key: must(rsa.GenerateKey(rand.Reader, 1024))}
	unusable := strings.TrimSuffix(string(published(encrypting, weak)), "]}") + `,{"kty":"oct","k":"c2VjcmV0"},{"kty":"new"}`
	if keys, err := parseKeys([]byte(unusable + "]}")); err == nil {
		t.Errorf("got %v", keys)
	}
	fromWindows := "\uFEFF" + unusable + ",\r\n" + string(must(newKey("a").MarshalJSON())) + "]}\r\n"
	if keys, err := parseKeys([]byte(fromWindows)); err != nil || len(keys) != 1 || !keys[0].IsPublic() {
		t.Errorf("got %v, %v", keys, err)
	}
}
