package outbox_test

import (
	"context"
	"database/sql"
	"encoding/json"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/onceward/onceward"
	"github.com/onceward/onceward/outbox"
	"github.com/onceward/onceward/test/connect"
	"github.com/onceward/onceward/test/harness"
)

const (
	shortLease   = time.Second
	exitPoisoned = 3
)

func TestMain(m *testing.M) {
	connect.QuietMySQL()
	harness.PlayRole(map[string]harness.Role{"service": postAndDeliver, "poisoned": drainWithPoison})
	m.Run()
}

type orders struct {
	Database connect.Database
	// Log is a file that all processes append to, so its lines are in the order of their writing.
	Log  string
	Name string
}

// A service is a child's view of its orders.
type service struct {
	orders
	replica
	log *os.File
}

func startService(ctx context.Context, text []byte, lease time.Duration) (s service, err error) {
	if err := json.Unmarshal(text, &s.orders); err != nil {
		return s, err
	}
	var store onceward.Store
	for store == nil && ctx.Err() == nil { // the server may be restarting
		if store, s.db, err = s.Database.Dial(ctx); err != nil {
			time.Sleep(50 * time.Millisecond)
		}
	}
	if s.Guard, err = onceward.New(store, onceward.Lease(lease), onceward.Logger(nil)); err != nil {
		return s, err
	}
	s.log, err = os.OpenFile(s.Log, os.O_APPEND|os.O_CREATE|os.O_WRONLY, 0o600)
	return s, err
}

// deliver logs when each attempt begins and ends.
func (s service) deliver(ctx context.Context, event string) error {
	fmt.Fprintln(s.log, "begin", s.Name, event)
	time.Sleep(rand.N(2 * time.Millisecond))
	if rand.N(20) == 0 {
		fmt.Fprintln(s.log, "later", s.Name, event)
		return errors.New("later")
	}
	fmt.Fprintln(s.log, "done", s.Name, event)
	return ctx.Err()
}

// postAndDeliver has a few posters. Each owns a key, and numbers its events.
func postAndDeliver(ctx context.Context, text []byte) error {
	s, err := startService(ctx, text, shortLease)
	if err != nil {
		return err
	}
	var box *outbox.Outbox[string]
	for box == nil && ctx.Err() == nil {
		box, _ = outbox.Open(ctx, s.Guard, "events", s.deliver, outbox.Backoff(time.Millisecond, 50*time.Millisecond))
	}
	for poster := range 3 {
		go func() {
			key := fmt.Sprint(s.Name, "-", poster)
			for n := 0; ; n += 2 {
				if s.order(ctx, box, key, n) != nil {
					key, n = key+"x", 0 // its commit may still be on the way, so what follows has no promised order
					time.Sleep(100 * time.Millisecond)
				}
				time.Sleep(15 * time.Millisecond)
			}
		}()
	}
	<-ctx.Done()
	return ctx.Err()
}

// order writes three rows, with an event for each, in a transaction that one time in ten rolls back.
func (s service) order(ctx context.Context, box *outbox.Outbox[string], key string, n int) error {
	tx, err := s.db.BeginTx(ctx, nil)
	if err != nil {
		return err
	}
	defer func() { _ = tx.Rollback() }()
	for i, event := range []string{fmt.Sprint(key, " ", n), fmt.Sprint(key, " ", n+1), fmt.Sprint("plain-", key, "-", n, " 0")} {
		if _, err := tx.ExecContext(ctx, fmt.Sprintf("INSERT INTO %s_orders VALUES ('%s')", s.Database.Table, event)); err != nil {
			return err
		}
		if _, err := box.PostTx(ctx, tx, event, []outbox.PostOption{outbox.InOrder(key)}[:1-i/2]...); err != nil {
			return err
		}
	}
	if rand.N(10) == 0 {
		return tx.Rollback()
	}
	return tx.Commit()
}

func threeProcessesLoseNothing(s scene) {
	if testing.Short() {
		s.Skip("it takes ten seconds")
	}
	r := s.replica()
	s.sql(r, "CREATE TABLE "+s.database.Table+"_orders (event VARCHAR(200))")
	path := filepath.Join(s.TempDir(), "log")
	log, err := os.OpenFile(path, os.O_APPEND|os.O_CREATE|os.O_WRONLY, 0o600)
	s.must(err)
	defer log.Close()
	awaitWork := func() {
		lines := func() int { text, _ := os.ReadFile(path); return strings.Count(string(text), "\n") }
		before := lines()
		s.eventually("more is delivered", func() bool { return lines() > before+300 })
	}

	var children [3]*harness.Child
	var names [3]string
	started := 0
	replace := func(i int) {
		if children[i] != nil {
			fmt.Fprintln(log, "faulted", names[i], "- 0")
			children[i].Kill()
		}
		started++
		names[i] = fmt.Sprint("p", started)
		children[i] = harness.StartChild(s, "service", orders{s.database, path, names[i]})
	}
	for i := range children {
		replace(i)
	}
	for round := range 6 {
		awaitWork()
		replace(round % 3)
		switch victim := (round + 1) % 3; {
		case round == 1 || round == 4:
			fmt.Fprintln(log, "faulted", names[victim], "- 0")
			resume := children[victim].Pause()
			time.Sleep(shortLease * 3 / 2)
			resume()
		case round == 2 && s.database.Server != nil:
			s.database.Server.Restart()
		}
	}
	awaitWork()
	for i, child := range children {
		fmt.Fprintln(log, "faulted", names[i], "- 0")
		child.Kill()
	}

	r = s.replica()
	last := service{orders{Name: "last"}, r, log}
	box := s.open(r, last.deliver)
	s.drain(box)
	if left := s.list(box); len(left) > 0 {
		s.Errorf("%d events are left, such as %+v", len(left), left[0])
	}
	text, err := os.ReadFile(path)
	s.must(err)
	checkHistory(s, string(text), committedOrders(s, r.db))
}

func committedOrders(s scene, db *sql.DB) map[string]bool {
	rows, err := db.QueryContext(s.Context(), "SELECT event FROM "+s.database.Table+"_orders")
	s.must(err)
	defer rows.Close()
	committed := map[string]bool{}
	for rows.Next() {
		var event string
		s.must(rows.Scan(&event))
		committed[event] = true
	}
	s.must(rows.Err())
	return committed
}

// checkHistory forgives one thing, which nothing can prevent: a process that was frozen past
// its lease goes on with the attempt that it was in. That is at most one for each key.
func checkHistory(s scene, log string, committed map[string]bool) {
	type attempt struct {
		process string
		n       int
	}
	type lane struct{ process, key string }
	var (
		running  = map[string]attempt{} // by key
		latest   = map[string]int{}     // by key
		faults   = map[string]int{}     // by process
		forgiven = map[lane]int{}
		done     = map[string]int{}
		repeats  int
	)
	for line := range strings.Lines(log) {
		var verb, key string
		var a attempt
		_, err := fmt.Sscan(line, &verb, &a.process, &key, &a.n)
		s.must(err)
		switch other, busy := running[key]; {
		case verb == "faulted":
			faults[a.process]++
		case verb == "begin" && (a.n < latest[key] || busy):
			stale := lane{a.process, key}
			if a.n >= latest[key] && forgiven[lane{other.process, key}] < faults[other.process] {
				stale.process = other.process
				running[key], latest[key] = a, a.n
			}
			forgiven[stale]++
			if forgiven[stale] > faults[stale.process] {
				s.Errorf("%s began %s %d after number %d, beside %v", a.process, key, a.n, latest[key], other)
			}
		case verb == "begin":
			running[key], latest[key] = a, a.n
		default:
			if other == a {
				delete(running, key)
			}
			if event := fmt.Sprint(key, " ", a.n); verb == "done" {
				repeats += min(done[event], 1)
				done[event]++
			}
		}
	}
	for event := range committed {
		if done[event] == 0 {
			s.Errorf("%s committed, and was not done", event)
		}
	}
	for event := range done {
		if !committed[event] {
			s.Errorf("%s was done, and did not commit", event)
		}
	}
	s.Logf("%d events, %d repeats, %d attempts cut off", len(committed), repeats, len(forgiven))
}

func drainWithPoison(ctx context.Context, text []byte) error {
	s, err := startService(ctx, text, shortLease/2)
	if err != nil {
		return err
	}
	box, err := outbox.Open(ctx, s.Guard, "events", func(_ context.Context, event string) error {
		if event == "poison" {
			os.Exit(exitPoisoned)
		}
		time.Sleep(30 * time.Millisecond) // long enough to die beside it
		_, err := fmt.Fprintln(s.log, event)
		return err
	})
	if err != nil {
		return err
	}
	return errors.Join(box.Drain(ctx), box.Close())
}

func anEventThatKillsItsProcessIsParked(s scene) {
	box := s.open(s.replica(), nil, outbox.Paused())
	neighbours := numbered("neighbour-", 6)
	for i, event := range neighbours {
		if i == 3 {
			s.post(box, "poison", outbox.ID("poison"))
		}
		s.post(box, event)
	}
	path := filepath.Join(s.TempDir(), "log")
	deaths := 0
	for harness.StartChild(s, "poisoned", orders{Database: s.database, Log: path}).ExitCode() != 0 {
		deaths++
		if deaths > 5 {
			s.Fatal("it keeps dying")
		}
	}
	if left := s.list(box); len(left) != 1 || left[0].ID != "poison" || !strings.Contains(left[0].Reason, "died") {
		s.Errorf("after %d deaths: %+v", deaths, left)
	}
	text, err := os.ReadFile(path)
	s.must(err)
	for _, event := range neighbours {
		if !strings.Contains(string(text), event) {
			s.Errorf("%s was not done", event)
		}
	}
}
