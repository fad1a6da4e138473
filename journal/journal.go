// Package journal is a write-ahead log that gets events done. Each event is made
// durable, tried at once, and retried in the background until it is done, through
// crashes and restarts. It needs a folder, and no server.
//
// Delivery is at least once, in no promised order. Each event has a stable id,
// for its target to deduplicate on.
package journal

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"log/slog"
	"path/filepath"
	"sync"
	"sync/atomic"

	"github.com/onceward/onceward/internal/eventcodec"
	operator "github.com/onceward/onceward/internal/operator/queue"
	"github.com/onceward/onceward/journal/internal/wal"
	"github.com/onceward/onceward/journal/vfs"
)

var (
	// ErrFull means that a post would take the unfinished events over [MaxBacklog],
	// or the room that [KeepFree] leaves on the disk.
	ErrFull = wal.ErrFull
	// ErrTooLarge means that an event is over [MaxEvent], or alone over [MaxBacklog].
	ErrTooLarge = wal.ErrTooLarge
	// ErrLossy means that an event would not decode to what was posted. See [AllowLossy].
	ErrLossy = errors.New("journal: the event does not survive its encoding")
	// ErrFolderLost means that the folder, or a file in it, was deleted, moved or replaced.
	// Pending events are still attempted, and nothing more is written until the next Open.
	ErrFolderLost = vfs.ErrFolderLost
	// ErrClosed means that [Journal.Close] has been called.
	ErrClosed = errors.New("journal: closed")
	// ErrLocked means that another writer has the folder, or has taken it over.
	ErrLocked = vfs.ErrLocked
	// ErrNotFailed means that no failed event has the given id.
	ErrNotFailed = errors.New("journal: no such failed event")
	// ErrNotSynced means that a retry or a discard took effect, and the disk then failed.
	ErrNotSynced = errors.New("journal: the change is made, but a restart may undo it")
)

// A Journal gets events of type E done. It is safe for concurrent use.
type Journal[E any] struct {
	lender
	*config
	process   func(context.Context, E) error
	onFailure func(context.Context, E, error) error
	events    eventcodec.Codec[E]
	log       *wal.Log
	schedule  *schedule
	running   watchlist
	idPrefix  string // random, so that no two runs make the same id
	lastID    atomic.Uint64

	life context.Context // ends at Close
	end  context.CancelCauseFunc

	mu     sync.RWMutex   // orders additions to busy before the end of life
	busy   sync.WaitGroup // all that uses log
	closed func() error
}

// Open opens the journal in dir, which it creates if need be, and starts on the
// pending events. The context covers only this call, and gives background
// attempts their values.
//
// process is called concurrently. An error from it means "later", and one marked
// [onceward.Permanent] means "never".
func Open[E any](ctx context.Context, dir string, process func(context.Context, E) error, opts ...Option) (*Journal[E], error) {
	j := &Journal[E]{config: newConfig(dir), process: process, idPrefix: rand.Text() + "-"}
	j.lender = operator.Lend(operated[E]{j})
	for _, opt := range opts {
		opt.applyOpen(j.config)
	}
	if err := j.open(ctx); err != nil {
		return nil, fmt.Errorf("journal: open %q: %w", dir, err)
	}
	return j, nil
}

func (j *Journal[E]) open(ctx context.Context) (err error) {
	var fits bool
	j.onFailure, fits = j.config.onFailure.(func(context.Context, E, error) error)
	if !fits && j.config.onFailure != nil {
		return fmt.Errorf("the failure handler is a %T, and must be a %T", j.config.onFailure, j.onFailure)
	}
	if j.process == nil {
		return errors.New("the function is nil")
	}
	if err := j.check(); err != nil {
		return err
	}
	if j.files.FS == vfs.Disk { // the process may change its working directory
		if j.files.Dir, err = filepath.Abs(j.files.Dir); err != nil {
			return err
		}
	}
	j.events = eventcodec.New[E](j.codec)
	j.files.Damaged = j.reportDamage
	j.files.Trouble = func(err error) { j.report(slog.LevelWarn, "a write failed", "error", err) }
	j.files.Halted = func(err error) {
		j.report(slog.LevelError, "stopped writing, and refuses every post until it is opened again", "error", err)
	}
	if j.log, err = wal.Open(ctx, j.files); err != nil {
		return err
	}

	j.life, j.end = context.WithCancelCause(context.WithoutCancel(ctx))
	j.closed = sync.OnceValue(j.close)
	j.running.report = j.reportOverdue
	j.schedule = newSchedule(j.workers, j.backoff)
	if !j.files.Paused {
		j.resume()
		j.busy.Go(j.dispatch)
	}
	return nil
}

// enter admits a caller, who must then call busy.Done.
func (j *Journal[E]) enter() error {
	j.mu.RLock()
	defer j.mu.RUnlock()
	if j.life.Err() != nil {
		return ErrClosed
	}
	j.busy.Add(1)
	return nil
}

// Close cancels the attempts under way, waits for them, and releases the folder.
// Unfinished events stay there for the next Open; to finish them first, call
// [Journal.Drain]. It must not be called from an attempt.
func (j *Journal[E]) Close() error { return j.closed() }

func (j *Journal[E]) close() error {
	j.mu.Lock()
	j.end(ErrClosed)
	j.mu.Unlock()
	j.busy.Wait()
	j.running.stop()
	if err := j.log.Close(); err != nil {
		return fmt.Errorf("journal: close %q: %w", j.files.Dir, err)
	}
	return nil
}

// Ready returns nil if the disk can take an event, and otherwise the reason. It writes
// only if the last write failed. A backlog at [MaxBacklog] does not count.
func (j *Journal[E]) Ready(ctx context.Context) error {
	if err := j.enter(); err != nil {
		return err
	}
	defer j.busy.Done()
	return j.log.Ready(ctx)
}

// Drain waits until no event is pending. Failed ones do not count. Under [Paused],
// pending events stay so.
func (j *Journal[E]) Drain(ctx context.Context) error {
	ctx, cancel := bind(ctx, j.life)
	defer cancel()
	return j.log.Drain(ctx)
}
