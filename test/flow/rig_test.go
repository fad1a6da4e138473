package flow_test

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"path/filepath"
	"reflect"
	"runtime"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/onceward/onceward"
	"github.com/onceward/onceward/flow"
	"github.com/onceward/onceward/internal/testserver"
	"github.com/onceward/onceward/store/pgxstore"
	"github.com/onceward/onceward/store/sqlstore"
	"github.com/onceward/onceward/test/connect"
)

const (
	// patience bounds each wait.
	patience   = 2 * time.Minute
	shortLease = time.Second
	// flowName is that of the flow in each rule's test.
	flowName = "checkout"
)

var quickBackoff = flow.Backoff(5*time.Millisecond, 200*time.Millisecond)

// A scene is one test's tables.
type scene struct {
	*testing.T
	database connect.Database
}

// play runs each check on tables of its own. They mostly wait for leases, so all run at once.
func play(t *testing.T, d connect.Database, checks ...func(scene)) {
	var running sync.WaitGroup
	defer running.Wait()
	for _, check := range checks {
		name := runtime.FuncForPC(reflect.ValueOf(check).Pointer()).Name()
		running.Go(func() {
			t.Run(strings.TrimPrefix(filepath.Ext(name), "."), func(t *testing.T) { check(scene{t, d.Fresh(t)}) })
		})
	}
}

const pgxstoreDriver = "pgxstore"

func onPgxstore(d connect.Database) connect.Database {
	d.Driver = pgxstoreDriver
	return d
}

// A replica is one process's view of the tables.
type replica struct {
	*onceward.Guard
	db    *sql.DB
	pool  *pgxpool.Pool // under pgxstore
	store onceward.Store
	books string // a table for the writes of transactions
}

func dial(ctx context.Context, d connect.Database, opts ...onceward.Option) (r replica, err error) {
	r.books = d.Table + "_books"
	if d.Driver != pgxstoreDriver {
		r.store, r.db, err = d.Dial(ctx)
	} else if r.pool, err = pgxpool.New(ctx, d.DSN); err == nil {
		r.store, err = pgxstore.New(ctx, r.pool, pgxstore.Table(d.Table), pgxstore.Logger(nil))
		if err == nil {
			r.db, err = sql.Open("pgx", d.DSN)
		}
	}
	if err == nil {
		r.Guard, err = onceward.New(r.store, append([]onceward.Option{onceward.Logger(nil)}, opts...)...)
	}
	return r, err
}

func (s scene) replica(opts ...onceward.Option) replica {
	s.Helper()
	r, err := dial(s.Context(), s.database, opts...)
	s.must(err)
	s.Cleanup(func() {
		r.store.(interface{ Close() error }).Close()
		r.db.Close()
		if r.pool != nil {
			r.pool.Close()
		}
	})
	return r
}

func (s scene) behindRelay() (scene, *testserver.Relay) {
	relay := testserver.StartRelay(s, s.database.Server.Addr)
	s.database.DSN = relay.Via(s.database.DSN)
	return s, relay
}

// reconnect mends a relay, and drops the connections that it had swallowed.
func (r replica) reconnect(relay *testserver.Relay) {
	relay.Heal()
	relay.Cut()
	r.db.SetMaxIdleConns(0)
	if r.pool != nil {
		r.pool.Reset()
	}
}

type checkout = flow.Flow[string, string]

// open opens the flow paused if fn is nil.
func (s scene) open(r replica, fn func(context.Context, string) (string, error), opts ...flow.Option) *checkout {
	s.Helper()
	if fn == nil {
		opts = append(opts, flow.Paused())
	}
	f, err := flow.Open(s.Context(), r.Guard, flowName, fn, append(opts, quickBackoff)...)
	s.must(err)
	s.Cleanup(func() { s.must(f.Close()) })
	return f
}

func (s scene) get(f *checkout, key string) flow.Entry {
	s.Helper()
	e, err := f.Get(s.Context(), key)
	s.must(err)
	return e
}

func (s scene) wantState(f *checkout, key string, want flow.State) {
	s.Helper()
	if e := s.get(f, key); e.State != want {
		s.Fatalf("%s is %s, want %s: %+v", key, e.State, want, e)
	}
}

func (s scene) drain(f interface{ Drain(context.Context) error }) {
	s.Helper()
	ctx, cancel := context.WithTimeout(s.Context(), patience)
	defer cancel()
	s.must(f.Drain(ctx))
}

func (s scene) records(r replica, name string) (entries []onceward.Entry) {
	s.Helper()
	for _, prefix := range []string{"flow:", "flow-step:"} {
		for e, err := range r.List(s.Context(), onceward.Query{Name: prefix + name}) {
			s.must(err)
			entries = append(entries, e)
		}
	}
	return entries
}

func (s scene) sql(r replica, statement string) {
	s.Helper()
	_, err := r.db.ExecContext(s.Context(), statement)
	s.must(err)
}

func (s scene) eventually(what string, done func() bool) {
	s.Helper()
	for deadline := time.Now().Add(patience); !done(); time.Sleep(20 * time.Millisecond) {
		if time.Now().After(deadline) {
			s.Fatalf("still waiting until %s", what)
		}
	}
}

func (s scene) must(err error) {
	s.Helper()
	if err != nil {
		s.Fatal(err)
	}
}

func (s scene) wantError(err, want error) {
	s.Helper()
	if !errors.Is(err, want) {
		s.Fatalf("got the error %v, want %v", err, want)
	}
}

// An effect is something that a flow did, at the provider or in the books.
type effect struct {
	flow, what string
	at         int64 // in nanoseconds, by this machine's clock
}

// The books have no unique key, so they would take an effect twice.
func (s scene) makeBooks(r replica) {
	s.sql(r, "CREATE TABLE "+r.books+" (flow VARCHAR(50), what VARCHAR(50), at BIGINT)")
}

// inTx runs a statement in the running call's transaction.
func inTx(ctx context.Context, statement string) (err error) {
	if tx := pgxstore.TxFrom(ctx); tx != nil {
		_, err = tx.Exec(ctx, statement)
	} else {
		_, err = sqlstore.TxFrom(ctx).ExecContext(ctx, statement)
	}
	return err
}

func (r replica) book(ctx context.Context, key, what string) error {
	return inTx(ctx, fmt.Sprintf("INSERT INTO %s VALUES ('%s', '%s', %d)", r.books, key, what, time.Now().UnixNano()))
}

func (s scene) readBooks(r replica) (effects []effect) {
	s.Helper()
	rows, err := r.db.QueryContext(s.Context(), "SELECT flow, what, at FROM "+r.books+" ORDER BY at")
	s.must(err)
	defer rows.Close()
	for rows.Next() {
		var e effect
		s.must(rows.Scan(&e.flow, &e.what, &e.at))
		effects = append(effects, e)
	}
	s.must(rows.Err())
	return effects
}

// A trail keeps what happens in this process, in order.
type trail struct {
	mu    sync.Mutex
	marks []string // under mu
}

func (t *trail) add(mark string) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.marks = append(t.marks, mark)
}

func (t *trail) got() []string {
	t.mu.Lock()
	defer t.mu.Unlock()
	return slices.Clone(t.marks)
}

// step runs a step whose effect is to add its name.
func (t *trail) step(ctx context.Context, name string) (string, error) {
	return flow.Step(ctx, name, func(context.Context) (string, error) {
		t.add(name)
		return name, nil
	})
}

// echo is a flow of one step, which is named by its input.
func (t *trail) echo(ctx context.Context, input string) (string, error) { return t.step(ctx, input) }

func (s scene) want(t *trail, marks ...string) {
	s.Helper()
	if got := t.got(); !slices.Equal(got, marks) {
		s.Fatalf("got %q, want %q", got, marks)
	}
}

// A gate holds flows at a point until it is opened, or the test ends.
type gate struct {
	scene
	reached, opened chan struct{}
	reach, open     func()
}

func (s scene) gate() gate {
	g := gate{scene: s, reached: make(chan struct{}), opened: make(chan struct{})}
	g.reach, g.open = sync.OnceFunc(func() { close(g.reached) }), sync.OnceFunc(func() { close(g.opened) })
	context.AfterFunc(s.Context(), g.open)
	return g
}

func (g gate) pass() {
	g.reach()
	<-g.opened
}

func (g gate) await() {
	g.Helper()
	receive(g.scene, g.reached)
}

func receive[T any](s scene, from <-chan T) (value T) {
	s.Helper()
	select {
	case value = <-from:
	case <-time.After(patience):
		s.Fatal("still waiting")
	}
	return value
}
