package admin

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"

	"github.com/onceward/onceward"
	"github.com/onceward/onceward/internal/operator/keys"
)

const maxAction = 1 << 20

// An action changes something, and returns what to log of that, even if it fails.
type action[T any] func(context.Context, T) (attrs []any, err error)

func act[T any](s *server, do action[T]) http.Handler {
	return answer(func(r *http.Request) (any, error) {
		// No form can send this type, and no other site's script without asking first.
		if r.Header.Get("Content-Type") != "application/json" {
			return nil, errors.New("send application/json")
		}
		var order T
		if err := json.NewDecoder(http.MaxBytesReader(nil, r.Body, maxAction)).Decode(&order); err != nil {
			return nil, fmt.Errorf("the request is not JSON of up to 1 MiB: %w", err)
		}
		attrs, err := do(context.WithoutCancel(r.Context()), order)
		if attrs = append(attrs, "from", r.RemoteAddr); err != nil {
			attrs = append(attrs, "error", err)
		}
		s.log.WarnContext(r.Context(), "console action", attrs...) // a warning, so that --log-level warn keeps it
		return struct{}{}, err
	})
}

type resolution struct {
	Ref      ref    `json:"ref"`
	Happened *bool  `json:"happened"`
	Status   int    `json:"status"`
	Body     string `json:"body"`
}

func (s *server) resolve(ctx context.Context, o resolution) (attrs []any, err error) {
	name, key := string(o.Ref.Name), string(o.Ref.Key)
	attrs = []any{"action", "resolve", "name", name, "key", key}
	if o.Happened == nil {
		return attrs, errors.New("say whether it happened")
	}
	attrs = append(attrs, "happened", *o.Happened)
	r, err := keys.Get(ctx, s.Guard, name, key)
	if err != nil {
		return attrs, err
	}
	if r.Version != o.Ref.Version {
		return attrs, onceward.ErrChanged
	}
	change := keys.DidNotHappen()
	if *o.Happened && r.IsHTTP() {
		change, err = keys.Responded(o.Status, nil, []byte(o.Body))
	} else if *o.Happened {
		change, err = keys.Returned([]byte(o.Body))
	}
	if err == nil {
		err = change.Apply(ctx, s.Guard, r)
	}
	if err != nil {
		return attrs, err
	}
	if s.doubts.forget(r.Version); s.Queue != nil {
		if err := s.Queue.Resolved(ctx, name, key); err != nil { // the Queue looks again by itself
			attrs = append(attrs, "queue", err)
		}
	}
	return attrs, nil
}

type selection struct {
	IDs []string `json:"ids"`
}

func (s *server) settle(verb string, change func(Queue, context.Context, ...string) error) action[selection] {
	return func(ctx context.Context, o selection) ([]any, error) {
		attrs := []any{"action", verb, "ids", o.IDs}
		if s.Queue == nil || len(o.IDs) == 0 || len(o.IDs) > maxRows {
			return attrs[:2], fmt.Errorf("name 1 to %d of this proxy's failed requests", maxRows)
		}
		return attrs, change(s.Queue, ctx, o.IDs...)
	}
}
