package redisstore

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"hash/fnv"
	"slices"
	"sync"

	"github.com/redis/go-redis/v9"

	"github.com/onceward/onceward"
)

// A page looks at about scanCount keys. While few of them match, each looks at twice as many as
// the last. Redis scans in order of hash, so matches do not come in bursts.
const (
	scanCount    = 128
	maxDoublings = 5
)

var errServersChanged = errors.New("a restart, failover or resharding could hide records from this listing; start it again")

// A position is a decoded cursor. SCAN's own cursor means something only to the
// process that gave it, and only while its slots stay, hence the two hashes.
type position struct {
	master    uint // index, in order of address
	scan      uint64
	process   uint64
	layout    uint64
	doublings uint
}

// The last number may be missing, and the first release ignores it. So a cursor can pass between releases.
const cursorFormat = "1-%d-%d-%x-%x-%d"

func parseCursor(cursor string) (at position, err error) {
	if cursor == "" {
		return at, nil
	}
	_, err = fmt.Sscanf(cursor+"-0", cursorFormat, &at.master, &at.scan, &at.process, &at.layout, &at.doublings)
	if err != nil || at.doublings > maxDoublings {
		return at, fmt.Errorf("malformed cursor %.60q", cursor)
	}
	return at, nil
}

// List implements [onceward.Store]. It scans the masters in turn, so a whole
// listing takes time in proportion to all their keys, however few match.
func (s *Store) List(ctx context.Context, q onceward.Query, cursor string) ([]onceward.Record, string, error) {
	keys, next, err := s.scan(ctx, q, cursor)
	if err != nil {
		return nil, "", fmt.Errorf("redisstore: list: %w", censor(err))
	}
	page, err := s.read(ctx, keys, q.Unfinished)
	if err != nil {
		return nil, "", fmt.Errorf("redisstore: list: %w", censor(err))
	}
	return page, next, nil
}

func (s *Store) scan(ctx context.Context, q onceward.Query, cursor string) (keys []string, next string, err error) {
	at, err := parseCursor(cursor)
	if err != nil {
		return nil, "", err
	}
	nodes, err := s.masters(ctx)
	if err != nil {
		return nil, "", err
	}
	if at.master >= uint(len(nodes)) {
		return nil, "", errServersChanged
	}

	// INFO and CLUSTER SLOTS may be refused. Then their hashes never change.
	pipe := nodes[at.master].Pipeline()
	scan := pipe.Scan(ctx, at.scan, s.pattern(q), scanCount<<at.doublings)
	info := pipe.Info(ctx, "server")
	slots := new(redis.ClusterSlotsCmd)
	if s.cluster != nil {
		slots = pipe.ClusterSlots(ctx)
	}
	_, _ = pipe.Exec(ctx) // each command keeps its own error
	keys, after, err := scan.Result()
	if err != nil {
		return nil, "", err
	}
	now := position{at.master, after, hash(infoField(info.Val(), "run_id")), hashLayout(slots.Val()), at.doublings}
	if len(keys) < scanCount/4 {
		now.doublings = min(now.doublings+1, maxDoublings)
	}
	if cursor != "" && now.layout != at.layout || at.scan != 0 && now.process != at.process {
		return nil, "", errServersChanged
	}
	if now.scan == 0 {
		now.doublings = 0
		now.master++
		if now.master == uint(len(nodes)) {
			return keys, "", nil
		}
	}
	return keys, fmt.Sprintf(cursorFormat, now.master, now.scan, now.process, now.layout, now.doublings), nil
}

// hashLayout sums up which master has which slots, in whatever order they come.
func hashLayout(slots []redis.ClusterSlot) (sum uint64) {
	for _, slot := range slots {
		if len(slot.Nodes) > 0 {
			sum += hash(fmt.Sprint(slot.Start, slot.End, slot.Nodes[0].ID))
		}
	}
	return sum
}

func hash(s string) uint64 {
	h := fnv.New64a()
	h.Write([]byte(s))
	return h.Sum64()
}

// read fetches all keys at once, so that they share pipelines.
func (s *Store) read(ctx context.Context, keys []string, unfinished bool) ([]onceward.Record, error) {
	script := getScript
	if unfinished {
		script = unfinishedScript
	}
	page, errs := make([]onceward.Record, len(keys)), make([]error, len(keys))
	var wg sync.WaitGroup
	for i, redisKey := range keys {
		if name, key, ok := s.splitKey(redisKey); ok {
			wg.Go(func() {
				var reply any
				reply, errs[i] = s.do(ctx, script.on(redisKey))
				page[i] = decode(name, key, reply)
			})
		}
	}
	wg.Wait()
	return slices.DeleteFunc(page, func(rec onceward.Record) bool { return rec.Version == 0 }), cmp.Or(errs...)
}
