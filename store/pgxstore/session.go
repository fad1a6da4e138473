package pgxstore

import (
	"context"
	"errors"
	"net"
	"sync"
	"sync/atomic"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"
)

// What the server says of its transaction after each statement.
const (
	statusIdle   = 'I'
	statusFailed = 'E'
)

var (
	errBusy        = errors.New("the transaction is busy with a statement, or with rows or batch results that were left open")
	errEndedByWork = errors.New("a statement of the work has ended the transaction")
	errNotYours    = errors.New("the work called Commit or Rollback, which are Onceward's to call, so all of it is rolled back")
)

// A session lends a transaction's connection to one user at a time. pgx has no lock of
// its own, and work can outlive its call, as under [net/http.TimeoutHandler]. It must
// not then reach a connection that the pool has given to another.
type session struct {
	conn   *pgxpool.Conn
	socket net.Conn
	tx     pgx.Tx
	// escaped says that the work holds something that reaches tx directly.
	escaped atomic.Bool

	mu     sync.Mutex // guards these, which no longer change once closed
	busy   bool
	doomed bool
	closed bool
}

// enter gives the caller the connection until it calls leave.
func (s *session) enter() error {
	s.mu.Lock()
	defer s.mu.Unlock()
	switch {
	case s.closed:
		return pgx.ErrTxClosed
	case s.doomed:
		return errNotYours
	case s.busy:
		return errBusy
	case s.conn.Conn().PgConn().TxStatus() == statusIdle: // a write would commit by itself
		return errEndedByWork
	}
	s.busy = true
	return nil
}

func (s *session) leave() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.busy = false
}

// doom keeps the transaction from committing.
func (s *session) doom() error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.closed {
		return pgx.ErrTxClosed
	}
	s.doomed = true
	return errNotYours
}

// close shuts the work out, runs last, and gives the connection back. It is called once.
func (s *session) close(ctx context.Context, last func(*pgx.Conn) error) error {
	s.mu.Lock()
	s.closed = true
	busy := s.busy
	s.mu.Unlock()
	if busy { // only the socket is safe to touch, and the server rolls back when that closes
		s.conn.Hijack()
		_ = s.socket.Close()
		return errBusy
	}
	defer s.conn.Release()
	err := last(s.conn.Conn())
	if s.escaped.Load() || s.conn.Conn().PgConn().TxStatus() != statusIdle {
		_ = s.tx.Rollback(ctx) // it closes tx, and if it fails, the connection too
	}
	return err
}
