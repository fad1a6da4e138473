package transactions_test

import (
	"io"
	"net/http"
	"net/http/httptest"
	"testing"

	"github.com/onceward/onceward"
	"github.com/onceward/onceward/oncehttp"
)

// postWriting posts to a handler that inserts an order, and then answers.
func (s shop) postWriting(t *testing.T, key string, answer func(http.ResponseWriter), opts ...oncehttp.Option) *httptest.ResponseRecorder {
	once, err := oncehttp.Middleware(s.g, append(opts, oncehttp.InTx())...)
	must(t, err)
	client, r := httptest.NewRecorder(), httptest.NewRequest(http.MethodPost, "/", nil)
	r.Header.Set("Idempotency-Key", key)
	once(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		must(t, insert(r.Context()))
		answer(w)
	})).ServeHTTP(client, r)
	return client
}

func (s shop) grpcOutcomes(t *testing.T) {
	const message = "\x00\x00\x00\x00\x02hi"
	for key, tc := range map[string]struct {
		mediaType, body, trailer string
		sent, orders             int
		state                    onceward.State
	}{
		"grpc ok":          {"grpc", message, "0", 200, 1, onceward.StateDone},
		"grpc unavailable": {"grpc", message, "14", 200, 0, onceward.StateAbsent},
		"grpc not found":   {"grpc", "", "5", 200, 0, onceward.StateDone},
		"grpc exhausted":   {"grpc", "", "8", 200, 0, onceward.StateAbsent},
		"web ok":           {"grpc-web", message + "\x80\x00\x00\x00\x10grpc-status: 0\r\n", "", 200, 1, onceward.StateDone},
		"web unavailable":  {"grpc-web", message + "\x80\x00\x00\x00\x11grpc-status: 14\r\n", "", 200, 0, onceward.StateAbsent},
		"web cut":          {"grpc-web", message, "", 503, 0, onceward.StateAbsent},
	} {
		client := s.postWriting(t, key, func(w http.ResponseWriter) {
			w.Header().Set("Content-Type", "application/"+tc.mediaType)
			_, _ = io.WriteString(w, tc.body)
			if tc.trailer != "" {
				w.Header().Set(http.TrailerPrefix+"Grpc-Status", tc.trailer)
			}
		})
		if got := client.Header().Get(http.TrailerPrefix + "Grpc-Status"); client.Code != tc.sent || got != tc.trailer {
			t.Errorf("%s: the client got %d with the code %q", key, client.Code, got)
		}
		s.want(t, "http", key, tc.orders, tc.state)
	}
}

func (s shop) largeOutcomes(t *testing.T) {
	large := func(w http.ResponseWriter) { _, _ = w.Write(make([]byte, 1<<20)) }
	if client := s.postWriting(t, "spooled", large, oncehttp.MaxMemory(1<<20)); client.Body.Len() != 1<<20 {
		t.Errorf("the client got %d with %d bytes", client.Code, client.Body.Len())
	}
	s.want(t, "http", "spooled", 1, onceward.StateDone)

	client := s.postWriting(t, "no room", large, oncehttp.MaxMemory(1<<10))
	if got := client.Header().Get("Onceward-Problem"); got != "overloaded" {
		t.Errorf("with no room, the client got %d %s", client.Code, got)
	}
	s.want(t, "http", "no room", 0, onceward.StateAbsent)
}
