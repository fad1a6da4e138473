package bench

import (
	"crypto/hmac"
	"crypto/sha256"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"
	"golang.org/x/sync/errgroup"

	"github.com/onceward/onceward/internal/testserver"
)

const (
	waitingEvents = 100_000
	// A turn sends turnEvents, one in each eventGap.
	turnEvents, eventGap = 750, 2 * time.Millisecond

	webhookSecret = "whsec_bench"
)

// BenchmarkInbox times the 200 for a webhook while the upstream is down, with 100,000 events waiting and with none.
func BenchmarkInbox(b *testing.B) {
	program, down, secrets := buildProgram(b), "http://"+testserver.FreeAddr(b), fileWith(b, webhookSecret)
	newInbox := func(store string) *inbox {
		return &inbox{program: program, upstream: down, flags: []string{
			"--store=" + store, "--sender=stripe", "--secret-file=" + secrets, "--inbox", "--log-level=error",
		}}
	}
	for name, newStore := range map[string]func(*testing.B) string{
		"SQLite":     func(b *testing.B) string { return "sqlite:" + filepath.Join(b.TempDir(), "keys.db") },
		"PostgreSQL": warmPostgres,
	} {
		b.Run(name, func(b *testing.B) {
			full := newInbox(newStore(b))
			full.fill(b) // this takes longest, so all the runs of -count share it
			b.Run(fmt.Sprint("events=", waitingEvents), func(b *testing.B) { compareInboxes(b, full, newInbox(newStore(b))) })
		})
	}
}

// warmPostgres starts a server that has log segments to reuse, as one in service has. Making
// one stalls every commit for a tenth of a second, which alone would set the 99th percentile.
func warmPostgres(b *testing.B) string {
	const segments = 40 // of 16 MiB, which is more than a fill writes
	url := testserver.Postgres(b, "fsync=on", "min_wal_size=1GB", "max_wal_size=2GB").URL
	conn, err := pgx.Connect(b.Context(), url)
	check(b, err)
	defer conn.Close(b.Context())
	for _, statement := range append(slices.Repeat([]string{"SELECT pg_logical_emit_message(false, '', ''), pg_switch_wal()"}, segments), "CHECKPOINT") {
		_, err := conn.Exec(b.Context(), statement)
		check(b, err)
	}
	return url
}

func compareInboxes(b *testing.B, full, empty *inbox) {
	times := map[*inbox][]time.Duration{}
	turns := []*inbox{full, empty}
	for b.Loop() {
		for _, in := range turns {
			times[in] = append(times[in], in.takeTurn(b)...)
		}
		slices.Reverse(turns) // so that a steady drift favours neither
	}
	b.ReportMetric(0, "ns/op")
	for prefix, in := range map[string]*inbox{"": full, "empty-": empty} {
		b.ReportMetric(percentileMillis(times[in], 50), prefix+"p50-ms")
		b.ReportMetric(percentileMillis(times[in], 99), prefix+"p99-ms")
	}
	b.ReportMetric(percentileMillis(times[full], 99)/percentileMillis(times[empty], 99), "p99-ratio")
}

func percentileMillis(times []time.Duration, p int) float64 {
	return slices.Sorted(slices.Values(times))[len(times)*p/100].Seconds() * 1000
}

// An inbox has a proxy only during its own turns. Otherwise the retries of the
// full one would slow the empty one as well, and hide their cost.
type inbox struct {
	program, upstream string
	flags             []string
	sent              atomic.Uint64
}

// run starts the proxy, and gives load a function that delivers a new event on one of so many connections.
func (in *inbox) run(b *testing.B, conns int, load func(deliver func() error) error) {
	cmd := proxyCommand(b, in.program, in.upstream, in.flags...)
	addr := listening(b, cmd)[0]
	idle := make(chan *caller, conns)
	for range conns {
		idle <- dial(b, addr)
	}
	check(b, load(func() error {
		c := <-idle
		defer func() { idle <- c }()
		return c.deliver(in.sent.Add(1))
	}))
	check(b, cmd.Process.Kill())
	_ = cmd.Wait() // it reports the kill
}

func (in *inbox) fill(b *testing.B) {
	const conns = 250
	in.run(b, conns, func(deliver func() error) error {
		var load errgroup.Group
		load.SetLimit(conns)
		for range waitingEvents {
			load.Go(deliver)
		}
		return load.Wait()
	})
}

// takeTurn keeps its pace whatever the answers do, so a stall counts for every event that it delays.
func (in *inbox) takeTurn(b *testing.B) []time.Duration {
	const warmup = 100 // these open the new proxy's connections to its store
	times := make([]time.Duration, warmup+turnEvents)
	in.run(b, connections, func(deliver func() error) error {
		if err := deliver(); err != nil {
			return err
		}
		var load errgroup.Group
		start := time.Now()
		for i := range times {
			time.Sleep(time.Until(start.Add(time.Duration(i) * eventGap)))
			sent := time.Now()
			load.Go(func() error {
				defer func() { times[i] = time.Since(sent) }()
				return deliver()
			})
		}
		return load.Wait()
	})
	return times[warmup:]
}

// deliver sends event n, of about 1 KiB, as Stripe would.
func (c *caller) deliver(n uint64) error {
	body, now := fmt.Sprintf(`{"id":"evt_%s","data":%q}`, uuidOf(n), strings.Repeat("x", 960)), time.Now().Unix()
	mac := hmac.New(sha256.New, []byte(webhookSecret))
	fmt.Fprintf(mac, "%d.%s", now, body)
	_, err := fmt.Fprintf(c.conn, "POST /hooks HTTP/1.1\r\nHost: shop\r\nContent-Type: application/json\r\n"+
		"Stripe-Signature: t=%d,v1=%x\r\nContent-Length: %d\r\n\r\n%s", now, mac.Sum(nil), len(body), body)
	if err != nil {
		return err
	}
	return c.awaitSuccess()
}
