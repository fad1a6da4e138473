package journal

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"time"

	"github.com/onceward/onceward"
	"github.com/onceward/onceward/internal/backoff"
	"github.com/onceward/onceward/journal/internal/wal"
	"github.com/onceward/onceward/journal/vfs"
)

// An Option configures [Open].
type Option interface{ applyOpen(*config) }

// A ReadOption configures [Inspect] or [Open].
type ReadOption func(*config)

func (o ReadOption) applyOpen(c *config) { o(c) }

type option func(*config)

func (o option) applyOpen(c *config) { o(c) }

type config struct {
	files       wal.Config
	codec       onceward.Codec
	backoff     backoff.Policy
	workers     int
	timeout     time.Duration
	maxAttempts int
	maxEvent    int
	allowLossy  bool
	onFailure   any // func(context.Context, E, error) error
	onDamage    func(Damage)
	logger      *slog.Logger
}

const largestEvent = 256 << 20

func newConfig(dir string) *config {
	return &config{
		files:    wal.Config{FS: vfs.Disk, Dir: dir, SegmentSize: 16 << 20, SegmentAge: time.Hour, MaxBacklog: 4 << 30, KeepFree: 64 << 20},
		backoff:  backoff.Policy{First: 500 * time.Millisecond, Cap: 30 * time.Second},
		workers:  16,
		timeout:  30 * time.Second,
		maxEvent: 16 << 20,
		logger:   slog.Default(),
	}
}

func (c *config) check() error {
	switch f := &c.files; {
	case f.Dir == "":
		return errors.New("the folder's name is empty")
	case f.FS == nil:
		return errors.New("the file system is nil")
	case f.SegmentSize <= 0 || f.SegmentSize > 1<<30:
		return fmt.Errorf("the segment size is %d bytes, and must be 1 to 1 GiB", f.SegmentSize)
	case f.SegmentAge <= 0:
		return fmt.Errorf("the segment age is %v, and must be above zero", f.SegmentAge)
	case f.MaxBacklog <= 0:
		return fmt.Errorf("the size limit is %d bytes, and must be above zero", f.MaxBacklog)
	case f.KeepFree < 0:
		return fmt.Errorf("the room to keep free is %d bytes, and must not be below zero", f.KeepFree)
	case c.maxEvent <= 0 || c.maxEvent > largestEvent:
		return fmt.Errorf("the event limit is %d bytes, and must be 1 to 256 MiB", c.maxEvent)
	case c.backoff.First <= 0 || c.backoff.Cap < c.backoff.First:
		return fmt.Errorf("the backoff is from %v to %v, and must be above zero and not fall", c.backoff.First, c.backoff.Cap)
	case c.workers <= 0:
		return fmt.Errorf("there are %d workers, and must be at least 1", c.workers)
	case c.timeout <= 0:
		return fmt.Errorf("the timeout is %v, and must be above zero", c.timeout)
	}
	return nil
}

// Encoding sets the codec of events. By default a []byte is kept as it is, and
// any other type as JSON.
func Encoding(codec onceward.Codec) Option { return option(func(c *config) { c.codec = codec }) }

// AllowLossy accepts an event that decodes to something else than was posted, such as
// a large integer in an any, which JSON rounds. By default that is [ErrLossy].
func AllowLossy() Option { return option(func(c *config) { c.allowLossy = true }) }

// Backoff sets the longest delay before an event's first retry, which doubles up
// to limit. Each delay is at least half of that. The default is 500 ms to 30 s.
func Backoff(first, limit time.Duration) Option {
	return option(func(c *config) { c.backoff = backoff.Policy{First: first, Cap: limit} })
}

// Workers sets how many attempts run in the background at once. The default is 16.
func Workers(n int) Option { return option(func(c *config) { c.workers = n }) }

// Timeout sets the deadline of each attempt. The default is 30 seconds.
func Timeout(d time.Duration) Option { return option(func(c *config) { c.timeout = d }) }

// MaxAttempts fails an event after n attempts. Zero or less, the default, is no
// limit. An attempt that its poster or Close cuts short is never the last.
func MaxAttempts(n int) Option { return option(func(c *config) { c.maxAttempts = n }) }

// MaxEvent sets the largest encoded event, up to 256 MiB. The default is 16 MiB.
func MaxEvent(bytes int) Option { return option(func(c *config) { c.maxEvent = bytes }) }

// MaxBacklog sets how much the pending and failed events may take before posts get
// [ErrFull]. The folder can take twice that, and two segments. The default is 4 GiB.
func MaxBacklog(bytes int64) Option { return option(func(c *config) { c.files.MaxBacklog = bytes }) }

// KeepFree sets the room on the disk that is left for a database to finish the backlog in.
// Posts that would take it get [ErrFull], unless the backlog is under an eighth of what is
// free. The default is 64 MiB. On a small disk it is cut to a quarter, or to 8 MiB if that
// is more. It needs a [vfs.SpaceFS], which the disk is on Linux, macOS and FreeBSD.
func KeepFree(bytes int64) Option { return option(func(c *config) { c.files.KeepFree = bytes }) }

// SegmentSize sets the size at which a new file is begun. The default is 16 MiB.
func SegmentSize(bytes int64) Option { return option(func(c *config) { c.files.SegmentSize = bytes }) }

// SegmentAge sets the age at which a new file is begun. The default is an hour.
func SegmentAge(d time.Duration) Option { return option(func(c *config) { c.files.SegmentAge = d }) }

// Paused opens the journal to post, list, retry and discard, and attempts nothing.
func Paused() Option { return option(func(c *config) { c.files.Paused = true }) }

// OnFailure sets the handler of an event that failed for good: by a permanent
// error, a panic, or MaxAttempts. If it returns nil the event is finished, and
// otherwise it is kept as failed. E must be the journal's type of event.
//
// An event that no longer decodes, or that kills the process, is kept as failed
// without it.
func OnFailure[E any](handle func(ctx context.Context, event E, cause error) error) Option {
	return option(func(c *config) { c.onFailure = handle })
}

// Logger sets where trouble is logged. The default is [slog.Default], and nil logs nothing.
func Logger(l *slog.Logger) Option {
	if l == nil {
		l = slog.New(slog.DiscardHandler)
	}
	return option(func(c *config) { c.logger = l })
}

// FS sets the file system. The default is [vfs.Disk].
func FS(fs vfs.FS) ReadOption { return func(c *config) { c.files.FS = fs } }

// OnDamage sets the handler of damage to a file. By default it is logged.
func OnDamage(handle func(Damage)) ReadOption { return func(c *config) { c.onDamage = handle } }

// OnProgress sets a function that is told as each file is read at the start.
func OnProgress(fn func(done, total int)) ReadOption {
	return func(c *config) { c.files.Progress = fn }
}
