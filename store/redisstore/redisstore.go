// Package redisstore keeps a Guard's records in Redis 7 or later, or in Valkey:
// one server, a Cluster, or a master that Sentinel watches.
//
// Records are only as durable as the server. A restart without a synced
// append-only file, a failover and eviction can each lose some, and their
// actions can then run again. [WaitForReplicas] narrows what a failover loses.
package redisstore

import (
	"context"
	"errors"
	"fmt"
	"sync"

	"github.com/redis/go-redis/v9"

	"github.com/onceward/onceward"
)

// A Store is an [onceward.Store] in Redis.
type Store struct {
	config
	client  redis.UniversalClient
	cluster *redis.ClusterClient // client, if it is one
	direct  *directness          // nil for a Cluster, and for a client whose connections the store does not see
	owned   bool                 // whether Close closes client

	mu    sync.Mutex
	lanes map[*redis.Client]*lane // under mu; nil once closed
}

var _ onceward.Store = (*Store)(nil)

// Open connects to the server at a redis:// URL, or with TLS a rediss:// one:
//
//	redis://user:password@host:6379/0
//	redis://user:password@host:6379?cluster=true&addr=host2:6379
//	redis://sentinel:26379/0?master_name=main&addr=sentinel2:26379&password=secret
//
// The parameters prefix, wait_replicas and wait_timeout stand for [Prefix] and
// [WaitForReplicas], and opts win over them. The parameters tls_ca, tls_cert
// and tls_key name PEM files. All others are those of [redis.ParseURL],
// [redis.ParseClusterURL] and [redis.ParseFailoverURL].
//
// The context covers only this call. No error quotes the URL's password.
func Open(ctx context.Context, url string, opts ...Option) (*Store, error) {
	client, fromURL, err := parseURL(url)
	if err != nil {
		return nil, fmt.Errorf("redisstore: bad URL: %w", err)
	}
	var direct *directness
	if single, ok := client.(*redis.Client); ok {
		direct = watchDirectness(single)
	}
	s, err := newStore(ctx, client, direct, append(fromURL, opts...))
	if err != nil {
		return nil, errors.Join(err, client.Close())
	}
	s.owned = true
	return s, nil
}

// New returns a store that uses client, a [*redis.Client] or a
// [*redis.ClusterClient]. Whatever the client's settings, the store talks only
// to masters, keeps to its contexts' deadlines, and resends no write whose fate
// is unknown. The context covers only this call.
func New(ctx context.Context, client redis.UniversalClient, opts ...Option) (*Store, error) {
	return newStore(ctx, client, nil, opts)
}

func newStore(ctx context.Context, client redis.UniversalClient, direct *directness, opts []Option) (*Store, error) {
	c, err := newConfig(opts)
	if err != nil {
		return nil, fmt.Errorf("redisstore: %w", err)
	}
	single, _ := client.(*redis.Client)
	cluster, _ := client.(*redis.ClusterClient)
	if single == nil && cluster == nil {
		// A Ring moves keys when a shard is away, and they would read as absent.
		return nil, fmt.Errorf("redisstore: the client must be a non-nil *redis.Client or *redis.ClusterClient, got %T", client)
	}
	s := &Store{config: c, client: client, cluster: cluster, direct: direct, lanes: map[*redis.Client]*lane{}}
	if err := s.checkServers(ctx); err != nil {
		return nil, fmt.Errorf("redisstore: %w", err)
	}
	return s, nil
}

// Close waits for the operations under way, and refuses new ones. A client that
// was given to [New] stays open.
func (s *Store) Close() error {
	s.mu.Lock()
	lanes := s.lanes
	s.lanes = nil
	s.mu.Unlock()
	for _, l := range lanes {
		l.batches.Close()
	}
	if s.owned && lanes != nil {
		return s.client.Close()
	}
	return nil
}

// Get implements [onceward.Store].
func (s *Store) Get(ctx context.Context, name, key string) (onceward.Record, error) {
	reply, err := s.do(ctx, getScript.on(s.redisKey(name, key)))
	if err != nil {
		return onceward.Record{}, fmt.Errorf("redisstore: get: %w", err)
	}
	return decode(name, key, reply), nil
}

// Swap implements [onceward.Store].
func (s *Store) Swap(ctx context.Context, old uint64, rec onceward.Record) (onceward.Record, error) {
	key := s.redisKey(rec.Name, rec.Key)
	var st *step
	if old == 0 {
		st = claimScript.on(key, encode(rec), milliseconds(rec.TTL))
	} else {
		st = replaceScript.on(key, encode(rec), milliseconds(rec.TTL), identity(old))
	}
	st.groupable = len(rec.Data) <= maxGrouped
	reply, err := s.do(ctx, st)
	if err != nil {
		return onceward.Record{}, fmt.Errorf("redisstore: write: %w", err)
	}
	if reply == applied {
		rec.Age = 0
		return rec, nil
	}
	return decode(rec.Name, rec.Key, reply), nil
}

// Delete implements [onceward.Store].
func (s *Store) Delete(ctx context.Context, name, key string, version uint64) (bool, error) {
	reply, err := s.do(ctx, deleteScript.on(s.redisKey(name, key), identity(version)))
	if err != nil {
		return false, fmt.Errorf("redisstore: delete: %w", err)
	}
	return reply == applied, nil
}
