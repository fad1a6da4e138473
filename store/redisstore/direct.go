package redisstore

import (
	"context"
	"errors"
	"net"
	"slices"
	"strings"
	"sync"

	"github.com/redis/go-redis/v9"
)

// A script that names several keys is safe only if one process holds them all. A
// sharding proxy would send it to the shard of its first key, where the records of the
// others read as absent, and their actions would run again. What a server says of itself
// is no proof, since a proxy can pass on a shard's answer. So the server must show that
// it holds the other end of our own socket, and show it again on each new connection,
// because an address can come to lead elsewhere.

// recentDials bounds the sockets remembered. To forget one costs only speed.
const recentDials = 256

var errRerouted = errors.New("the address no longer leads straight to one server")

// A directness knows whether all of a client's connections lead straight to one
// server. Once in doubt, it stays so. A nil one is always in doubt.
type directness struct {
	mu      sync.Mutex // owns the rest
	sockets []string   // the local addresses of the latest connections
	proven  bool
	doubted bool
	relying int // round trips under way that need it
}

// watchDirectness takes a client that nobody else has, and that has sent nothing yet.
func watchDirectness(client *redis.Client) *directness {
	d := new(directness)
	client.AddHook(d)
	client.Options().OnConnect = d.admit
	return d
}

func (d *directness) DialHook(dial redis.DialHook) redis.DialHook {
	return func(ctx context.Context, network, addr string) (net.Conn, error) {
		conn, err := dial(ctx, network, addr)
		if err == nil {
			d.mu.Lock()
			defer d.mu.Unlock()
			d.sockets = append(d.sockets[max(len(d.sockets)+1-recentDials, 0):], conn.LocalAddr().String())
		}
		return conn, err
	}
}

func (*directness) ProcessHook(next redis.ProcessHook) redis.ProcessHook { return next }

func (*directness) ProcessPipelineHook(next redis.ProcessPipelineHook) redis.ProcessPipelineHook {
	return next
}

// prove asks in a transaction, so that a proxy cannot answer CLIENT INFO itself and leave
// the script to a shard. The keys are in different slots, which any Cluster refuses.
func (d *directness) prove(ctx context.Context, node *redis.Client, prefix string) {
	if d.inDoubt() {
		return
	}
	tx := node.TxPipeline()
	info := tx.Do(ctx, "client", "info")
	tx.Eval(ctx, probeScript, []string{prefix + "probe", prefix + "probe2"})
	_, err := tx.Exec(ctx)

	d.mu.Lock()
	defer d.mu.Unlock()
	d.proven = err == nil && d.seesUs(info)
	d.doubted = d.doubted || !d.proven
}

// admit checks a new connection before its first use.
func (d *directness) admit(ctx context.Context, conn *redis.Conn) error {
	var lost error
	info := new(redis.Cmd)
	if !d.inDoubt() {
		info = conn.Do(ctx, "client", "info")
		if !isReply(info.Err()) {
			lost = info.Err()
		}
	}

	d.mu.Lock()
	defer d.mu.Unlock()
	if lost != nil {
		d.doubted = d.doubted || !d.proven // some proxies hang up on a command that they do not know
		return lost
	}
	d.doubted = d.doubted || !d.seesUs(info)
	if d.doubted && d.relying > 0 { // one of them could pick this connection
		return errRerouted
	}
	return nil
}

// seesUs reports whether a reply to CLIENT INFO names a socket of ours as the client. It needs mu.
func (d *directness) seesUs(info *redis.Cmd) bool {
	text, _ := info.Text()
	_, rest, _ := strings.Cut(text, " addr=")
	addr, _, _ := strings.Cut(rest, " ")
	i := slices.Index(d.sockets, addr)
	if i >= 0 && d.proven { // once it closes, a proxy on this host could get its port
		d.sockets = slices.Delete(d.sockets, i, i+1)
	}
	return i >= 0
}

func (d *directness) doubt() {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.doubted = true
}

func (d *directness) inDoubt() bool {
	if d == nil {
		return true
	}
	d.mu.Lock()
	defer d.mu.Unlock()
	return d.doubted
}

// rely reports whether every connection is direct. If so, that holds until release is called.
func (d *directness) rely() bool {
	if d == nil {
		return false
	}
	d.mu.Lock()
	defer d.mu.Unlock()
	if !d.proven || d.doubted {
		return false
	}
	d.relying++
	return true
}

func (d *directness) release() {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.relying--
}
