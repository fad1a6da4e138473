package admin

// The unversioned routes that change something.

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net"
	"net/http"
	"slices"

	"github.com/onceward/onceward"
	"github.com/onceward/onceward/console"
	"github.com/onceward/onceward/internal/audit"
	"github.com/onceward/onceward/internal/operator/keys"
	"github.com/onceward/onceward/oncehttp"
)

const maxAction = 1 << 20

// An action changes something, and returns what to log of that, even if it fails. by is the start of its audit entry.
type action[T any] func(ctx context.Context, by audit.Entry, order T) (attrs []any, err error)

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
		by := audit.Entry{Actor: r.Context().Value(userKey{}).(console.User).Name, Via: audit.API}
		by.Address, _, _ = net.SplitHostPort(r.RemoteAddr) // it is a TCP address
		attrs, err := do(context.WithoutCancel(r.Context()), by, order)
		attrs = append(attrs, "user", by.Actor, "from", r.RemoteAddr)
		if err != nil {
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

func (s *server) resolve(ctx context.Context, by audit.Entry, o resolution) (attrs []any, err error) {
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
		err = keys.Editor{Guard: s.Guard, Trail: audit.Of(s.Guard), By: by}.Apply(ctx, change, r)
	}
	if err != nil {
		return attrs, err
	}
	if s.Queue != nil {
		if err := s.Queue.Resolved(ctx, name, key); err != nil { // the Queue looks again by itself
			attrs = append(attrs, "queue", err)
		}
	}
	return attrs, nil
}

type selection struct {
	IDs []string `json:"ids"`
}

func (s *server) settle(verb audit.Action, change func(Queue, context.Context, ...string) error) action[selection] {
	return func(ctx context.Context, by audit.Entry, o selection) ([]any, error) {
		attrs := []any{"action", verb, "ids", o.IDs}
		if s.Queue == nil || len(o.IDs) == 0 || len(o.IDs) > maxRows {
			return attrs[:2], fmt.Errorf("name 1 to %d of this proxy's failed requests", maxRows)
		}
		entries := slices.Repeat([]audit.Entry{by}, len(o.IDs))
		for i, id := range o.IDs {
			f, err := s.Queue.Failure(ctx, id)
			if err != nil {
				return attrs, err
			}
			e := &entries[i]
			e.Action, e.Subject = verb, audit.Event(f.Queue, id)
			_, e.Subject.Caller = oncehttp.SplitKey(f.Key)
			e.Subject.Path = f.Path
		}
		// After an error some may have been changed, so each entry's outcome is then unknown.
		return attrs, audit.Of(s.Guard).DoAll(ctx, entries, func() []error {
			return slices.Repeat([]error{change(s.Queue, ctx, o.IDs...)}, len(entries))
		})[0]
	}
}
