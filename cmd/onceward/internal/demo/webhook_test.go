package demo

import (
	"context"
	"io"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/onceward/onceward/internal/backoff"
)

func TestAWebhookWaitsInTheConsoleUntilTheAPIIsBack(t *testing.T) {
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	var out strings.Builder
	err := withStage(func(s *stage) error {
		billing, front, err := s.startShop(ctx)
		if err != nil {
			return err
		}
		awaitConsole := func(want string) {
			var found []byte
			for !strings.Contains(string(found), want) {
				res, err := http.Get(front.console.String() + "/api/keys?key=evt_")
				if err != nil || !backoff.Sleep(ctx, 20*time.Millisecond) {
					t.Errorf("the console has %s, and not %s: %v", found, want, err)
					return
				}
				found, _ = io.ReadAll(res.Body)
				res.Body.Close()
			}
		}
		err = billing.outage(ctx, &out, front.url, "evt_1", func() {
			awaitConsole(`"state":"pending"`)
			awaitConsole("the upstream answered 503")
			if !strings.Contains(out.String(), "evt_1, arrives") || strings.Contains(out.String(), "delivered") {
				t.Errorf("while the API is down, it has printed:\n%s", &out)
			}
		})
		awaitConsole(`"state":"done"`)
		return err
	})
	if err != nil || !strings.Contains(out.String(), "has delivered evt_1") {
		t.Errorf("got %v after:\n%s", err, &out)
	}
}
