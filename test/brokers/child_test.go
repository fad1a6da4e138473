// These tests run consumers on real brokers, in processes that really die.
package brokers_test

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"os/signal"
	"strings"
	"syscall"
	"testing"
	"time"

	_ "github.com/jackc/pgx/v5/stdlib"

	"github.com/onceward/onceward"
	"github.com/onceward/onceward/consumer"
	"github.com/onceward/onceward/store/sqlstore"
)

const (
	childVariable = "BROKERS_TEST_CHILD"
	patience      = 3 * time.Minute
	workers       = 8
)

func TestMain(m *testing.M) {
	if os.Getenv(childVariable) == "" {
		os.Exit(m.Run())
	}
	if err := runChild(os.Args[1], os.Args[2], os.Args[3], os.Args[4]); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(3)
	}
}

// A clerk enters each message in the ledger, and fails now and then.
type clerk struct {
	guard   *onceward.Guard
	db      *sql.DB
	queue   string
	options []consumer.Option
}

// runChild consumes until SIGTERM. A queue whose name ends in "tx" gets the transactional form.
func runChild(broker, url, queue, dsn string) error {
	ctx, stop := signal.NotifyContext(context.Background(), syscall.SIGTERM)
	defer stop()
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	db, err := sql.Open("pgx", dsn)
	if err != nil {
		return err
	}
	db.SetMaxIdleConns(2 * workers)
	store, err := sqlstore.New(ctx, db, sqlstore.PostgreSQL)
	if err != nil {
		return err
	}
	c := &clerk{db: db, queue: queue, options: []consumer.Option{consumer.Backoff(10*time.Millisecond, 200*time.Millisecond)}}
	if inTx(queue) {
		c.options = append(c.options, consumer.InTx())
	}
	if c.guard, err = onceward.New(store, onceward.Lease(2*time.Second), onceward.Logger(nil)); err != nil {
		return err
	}
	return errors.Join(brokers[broker].consume(ctx, url, c), c.guard.Shutdown(context.Background()))
}

func inTx(queue string) bool { return strings.HasSuffix(queue, "tx") }

var errFlaky = errors.New("a passing fault")

func (c *clerk) enter(ctx context.Context, id []byte) error {
	const insert = "INSERT INTO ledger VALUES ($1, $2)"
	fails := rand.N(20) == 0
	if tx := sqlstore.TxFrom(ctx); tx != nil {
		if _, err := tx.ExecContext(ctx, insert, c.queue, string(id)); err != nil || !fails {
			return err
		}
	}
	if fails { // in a transaction, after its write
		return errFlaky
	}
	_, err := c.db.ExecContext(ctx, insert, c.queue, string(id))
	return err
}
