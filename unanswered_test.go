package onceward_test

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"regexp"
	"strings"
	"testing"

	"github.com/onceward/onceward"
)

// provider starts a server, with TLS and HTTP/2 if config is set.
func provider(t *testing.T, config *tls.Config, h http.HandlerFunc) *httptest.Server {
	t.Helper()
	s := httptest.NewUnstartedServer(h)
	s.Config.ErrorLog = slog.NewLogLogger(slog.DiscardHandler, slog.LevelError)
	if config == nil {
		s.Start()
	} else {
		s.TLS, s.EnableHTTP2 = config, true
		s.StartTLS()
	}
	t.Cleanup(s.Close)
	return s
}

func post(ctx context.Context, client *http.Client, url string) (int, error) {
	r, err := http.NewRequestWithContext(ctx, http.MethodPost, url, strings.NewReader("charge"))
	if err != nil {
		return 0, err
	}
	resp, err := client.Do(r)
	if err != nil {
		return 0, fmt.Errorf("charging: %w", err)
	}
	defer resp.Body.Close()
	_, err = io.ReadAll(resp.Body)
	return resp.StatusCode, err
}

func dropAtOnce(_ http.ResponseWriter, r *http.Request) {
	_, _ = io.Copy(io.Discard, r.Body)
	panic(http.ErrAbortHandler)
}

func dropHalfway(w http.ResponseWriter, r *http.Request) {
	_, _ = io.WriteString(w, `{"id":`)
	w.(http.Flusher).Flush()
	dropAtOnce(w, r)
}

func answerRaw(response string) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		_, _ = io.Copy(io.Discard, r.Body)
		conn, _, _ := w.(http.Hijacker).Hijack()
		_, _ = io.WriteString(conn, response)
		_ = conn.Close()
	}
}

const chunked = "HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n"

func stateAfterPost(t *testing.T, client *http.Client, url string, opts ...onceward.Option) (onceward.State, error) {
	t.Helper()
	g := newGuard(t, newStore(), opts...)
	_, err := onceward.Do(t.Context(), g, "op", "k", func(ctx context.Context) (int, error) { return post(ctx, client, url) })
	if err == nil {
		t.Fatal("the request succeeded")
	}
	e, _ := g.Get(t.Context(), "op", "k")
	return e.State, err
}

func TestRequestThatGotNoWholeAnswerIsInDoubt(t *testing.T) {
	for name, s := range map[string]*httptest.Server{
		"dropped":             provider(t, nil, dropAtOnce),
		"cut off":             provider(t, nil, dropHalfway),
		"nonsense":            provider(t, nil, answerRaw("nonsense\r\n\r\n")),
		"no trailer":          provider(t, nil, answerRaw(chunked+"0\r\n")),
		"bad chunk":           provider(t, nil, answerRaw(chunked+"zz\r\n")),
		"bad gzip":            provider(t, nil, answerRaw("HTTP/1.1 200 OK\r\nContent-Encoding: gzip\r\n\r\nthis is not gzip")),
		"reset over HTTP/2":   provider(t, &tls.Config{}, dropAtOnce),
		"cut off over HTTP/2": provider(t, &tls.Config{}, dropHalfway),
	} {
		if state, err := stateAfterPost(t, s.Client(), s.URL); state != onceward.StateInDoubt || !errors.Is(err, onceward.ErrInDoubt) {
			t.Errorf("%s: the key is %s after %v", name, state, err)
		}
		if state, err := stateAfterPost(t, s.Client(), s.URL, onceward.PlainNetworkErrors()); state != onceward.StateAbsent {
			t.Errorf("%s: under PlainNetworkErrors, the key is %s after %v", name, state, err)
		}
	}
}

func TestRequestThatWasNeverSentReleasesItsKey(t *testing.T) {
	gone, plain := provider(t, nil, dropAtOnce), provider(t, nil, dropAtOnce)
	gone.Close()
	for name, url := range map[string]string{
		"refused":         gone.URL,
		"bad certificate": provider(t, &tls.Config{}, dropAtOnce).URL,
		"not TLS":         strings.Replace(plain.URL, "http", "https", 1),
		"failed look-up":  "http://no..name/", // not a name, so no resolver is asked
		"no scheme":       "/charges",
		"malformed":       "http://[",
	} {
		if state, err := stateAfterPost(t, &http.Client{Transport: &http.Transport{}}, url); state != onceward.StateAbsent {
			t.Errorf("%s: the key is %s after %v", name, state, err)
		}
	}
}

func TestMarksOverruleWhatAnErrorShows(t *testing.T) {
	s := provider(t, nil, dropAtOnce)
	_, dropped := post(t.Context(), s.Client(), s.URL)
	for name, c := range map[string]struct {
		err       error
		want      onceward.State
		permanent bool
	}{
		"not done":               {onceward.NotDone(dropped), onceward.StateAbsent, false},
		"permanent":              {onceward.Permanent(dropped), onceward.StateInDoubt, true},
		"permanent and not done": {onceward.Permanent(onceward.NotDone(dropped)), onceward.StateDone, true},
		"not done, outside":      {onceward.NotDone(onceward.Permanent(errBoom)), onceward.StateAbsent, false},
		"joined":                 {errors.Join(errBoom, dropped), onceward.StateInDoubt, false},
		"input that ends early":  {fmt.Errorf("reading: %w", io.ErrUnexpectedEOF), onceward.StateInDoubt, false},
		"bad input, and final":   {onceward.Permanent(io.ErrUnexpectedEOF), onceward.StateDone, true},
	} {
		if got := onceward.Classify(t.Context(), c.err); got != c.want || onceward.IsPermanent(c.err) != c.permanent {
			t.Errorf("%s: the key is %s, and IsPermanent is %v", name, got, !c.permanent)
		}
	}
}

func TestProviderKeyIsStableAndFitsAHeader(t *testing.T) {
	g := newGuard(t, newStore())
	keyOf := func(name, key string, parts ...string) string {
		c, err := g.Begin(t.Context(), name, key)
		if err != nil {
			t.Fatal(err)
		}
		defer c.Release()
		return onceward.CallFrom(c.Context()).ProviderKey(parts...)
	}
	// Providers remember these, so no release may change them.
	if got := keyOf("charge", "order-1"); got != "0e6fe124-5079-4443-b551-f93985c5c868" {
		t.Errorf("the key has changed to %s", got)
	}
	uuid := regexp.MustCompile(`^[0-9a-f]{8}-[0-9a-f]{4}-4[0-9a-f]{3}-[89ab][0-9a-f]{3}-[0-9a-f]{12}$`)
	seen := map[string]bool{}
	for _, key := range []string{
		keyOf("a", "bc"), keyOf("ab", "c"), keyOf("a", "b", "c"), keyOf("a", "b"), keyOf("a", "b", ""), keyOf("a", "b\x1fann"), keyOf("a", "b\x1fbob"),
	} {
		if seen[key] || !uuid.MatchString(key) {
			t.Errorf("%s is repeated or malformed", key)
		}
		seen[key] = true
	}
}
