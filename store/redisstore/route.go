package redisstore

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/onceward/onceward"
	"github.com/onceward/onceward/internal/batch"
)

const (
	// A step follows a slot that is on the move for about two seconds.
	maxRedirects  = 20
	redirectPause = 10 * time.Millisecond
)

// do runs st on its key's master and returns the reply. It sends st again only
// after a refusal, so at most one copy ever runs.
func (s *Store) do(ctx context.Context, st *step) (any, error) {
	for attempt := 0; ; attempt++ {
		l, err := s.laneFor(ctx, st.key)
		if err != nil {
			return nil, onceward.NotDone(err)
		}
		st, err = l.run(ctx, st)
		if s.cluster != nil && s.replicas == 0 && redis.HasErrorPrefix(err, "ASK ") {
			// The client can follow the key to its next master, but WAIT could not.
			st = st.withSource()
			cmd := st.newCmd(ctx)
			err = st.take(cmd.outcome(s.cluster.Process(ctx, cmd)))
		}
		if err == nil {
			return st.reply, nil
		}
		if s.cluster != nil {
			s.cluster.ReloadState(ctx) // in the background
			if redirected(err) && attempt < maxRedirects && sleep(ctx, time.Duration(attempt)*redirectPause) {
				continue
			}
		}
		certain := neverRan(err)
		err = censor(err)
		if ctx.Err() != nil && !errors.Is(err, ctx.Err()) {
			err = fmt.Errorf("%w: %w", ctx.Err(), err)
		}
		if certain {
			err = onceward.NotDone(err)
		}
		return nil, err
	}
}

func redirected(err error) bool {
	return redis.HasErrorPrefix(err, "MOVED ") || redis.HasErrorPrefix(err, "ASK ") || redis.HasErrorPrefix(err, "TRYAGAIN ")
}

func sleep(ctx context.Context, d time.Duration) bool {
	select {
	case <-time.After(d):
		return true
	case <-ctx.Done():
		return false
	}
}

func (s *Store) laneFor(ctx context.Context, key string) (*lane, error) {
	if s.cluster == nil {
		return s.laneTo(s.client.(*redis.Client))
	}
	node, err := s.cluster.MasterForKey(ctx, key)
	if err != nil {
		return nil, err
	}
	return s.laneTo(node)
}

func (s *Store) laneTo(node *redis.Client) (*lane, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.lanes == nil {
		return nil, batch.ErrClosed
	}
	l := s.lanes[node]
	if l == nil {
		l = newLane(&s.config, node, s.direct)
		s.lanes[node] = l
	}
	return l, nil
}

// masters returns a client for each master, in order of address.
func (s *Store) masters(ctx context.Context) ([]*redis.Client, error) {
	var (
		mu    sync.Mutex
		nodes []*redis.Client // under mu
	)
	add := func(_ context.Context, node *redis.Client) error {
		l, err := s.laneTo(node)
		if err == nil {
			mu.Lock()
			defer mu.Unlock()
			nodes = append(nodes, l.node)
		}
		return err
	}
	var err error
	if s.cluster == nil {
		err = add(ctx, s.client.(*redis.Client))
	} else if err = s.cluster.ForEachMaster(ctx, add); err == nil && len(nodes) == 0 {
		err = errors.New("the cluster has no master with slots")
	}
	slices.SortFunc(nodes, func(a, b *redis.Client) int { return strings.Compare(a.Options().Addr, b.Options().Addr) })
	return nodes, err
}
