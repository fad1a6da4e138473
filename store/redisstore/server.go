package redisstore

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/redis/go-redis/v9"
)

// checkServers refuses a master that cannot serve, and warns of one that may
// drop records.
func (s *Store) checkServers(ctx context.Context) error {
	nodes, err := s.masters(ctx)
	if err != nil {
		return err
	}
	for _, node := range nodes {
		if err := s.checkServer(ctx, node); err != nil {
			return fmt.Errorf("%s: %w", node.Options().Addr, censor(err))
		}
	}
	s.direct.prove(ctx, nodes[0], s.prefix)
	return nil
}

func (s *Store) checkServer(ctx context.Context, node *redis.Client) error {
	if err := node.Ping(ctx).Err(); err != nil {
		return err
	}
	// Some hosted services refuse a script that names no key. In a Cluster, only one
	// master has this key's slot, and the others say so.
	err := node.Eval(ctx, probeScript, []string{s.prefix + "probe"}).Err()
	if err != nil && !redirected(err) && !redis.HasErrorPrefix(err, "CLUSTERDOWN ") {
		return fmt.Errorf("the store needs a master that runs scripts, of Redis 7 or later or of Valkey: %w", err)
	}
	// Hosted services often take CONFIG away, and seldom INFO.
	info, err := node.Info(ctx).Result()
	if s.cluster == nil && infoField(info, "cluster_enabled") == "1" {
		return errors.New("the server is part of a Cluster: add cluster=true to the URL, or pass a *redis.ClusterClient")
	}
	if infoField(info, "aof_enabled") == "0" {
		s.logger.WarnContext(ctx, "redisstore: a restart will lose recent records, and their actions can run again; set appendonly to yes",
			"server", node.Options().Addr)
	}
	switch policy := infoField(info, "maxmemory_policy"); policy {
	case "noeviction":
	case "":
		s.logger.WarnContext(ctx, "redisstore: cannot read maxmemory-policy; make sure that it is noeviction",
			"server", node.Options().Addr, "error", err)
	default:
		s.logger.WarnContext(ctx, "redisstore: a full server will evict records, and their actions can run again; set maxmemory-policy to noeviction",
			"server", node.Options().Addr, "maxmemory-policy", policy)
	}
	return nil
}

func infoField(info, name string) string {
	_, rest, _ := strings.Cut(info, "\n"+name+":")
	value, _, _ := strings.Cut(rest, "\r")
	return value
}

// censor cuts short the reply of a server that does not know AUTH, which quotes
// the password.
func censor(err error) error {
	if text, _, quoted := strings.Cut(err.Error(), ", with args beginning with"); quoted {
		return errors.New(text)
	}
	return err
}
