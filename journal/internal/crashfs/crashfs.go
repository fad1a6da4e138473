// Package crashfs is a file system in memory, for tests, that keeps only the
// promises of [vfs.FS]. It has one folder, whatever that is called.
package crashfs

import (
	"errors"
	"io/fs"
	"maps"
	"math/rand/v2"
	"slices"
	"sync"

	"github.com/onceward/onceward/journal/vfs"
)

// An Op is a kind of operation.
type Op string

// The operations that a hook sees.
const (
	Read    Op = "read"
	Create  Op = "create"
	Write   Op = "write"
	Sync    Op = "sync"
	Remove  Op = "remove"
	SyncDir Op = "sync folder"
)

var (
	// ErrNoSpace is the error of a write past the capacity.
	ErrNoSpace = errors.New("no space left on device")
	// Skip is what a hook returns for a sync to do nothing and report success.
	Skip = errors.New("skip") //nolint:staticcheck,revive,errname // a signal, like fs.SkipDir
)

// An FS is a [vfs.FS].
type FS struct {
	mu       sync.Mutex // owns the rest, and every inode
	random   *rand.Rand
	hook     func(Op) error
	capacity int // or 0 for no limit
	locked   bool
	visible  map[string]*inode
	durable  map[string]*inode // as of the last SyncDir
}

// New returns an empty FS.
func New(seed uint64) *FS {
	return &FS{random: rand.New(rand.NewPCG(seed, 0)), visible: map[string]*inode{}, durable: map[string]*inode{}}
}

// Before has hook called before each operation. With an error from it the
// operation fails, having done any part of its work.
func (f *FS) Before(hook func(Op) error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.hook = hook
}

// SetCapacity limits the bytes of all files. Zero is no limit.
func (f *FS) SetCapacity(bytes int) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.capacity = bytes
}

// Gauged is an FS that says how full it is, against its capacity.
type Gauged struct{ *FS }

// Space implements [vfs.SpaceFS].
func (g Gauged) Space(string) (free, total int64, err error) {
	g.mu.Lock()
	defer g.mu.Unlock()
	return int64(g.capacity - g.used()), int64(g.capacity), nil
}

// Used returns the bytes of all files.
func (f *FS) Used() int {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.used()
}

func (f *FS) used() (bytes int) {
	for _, n := range f.visible {
		bytes += len(n.data)
	}
	return bytes
}

// do runs an operation under mu, and tells it of the hook's error.
func (f *FS) do(op Op, run func(fault error) error) error {
	f.mu.Lock()
	hook := f.hook
	f.mu.Unlock()
	var fault error
	if hook != nil {
		fault = hook(op)
		if errors.Is(fault, Skip) {
			return nil
		}
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	return errors.Join(fault, run(fault))
}

func (f *FS) happens(fault error) bool { return fault == nil || f.random.IntN(2) == 0 }

// Lock implements [vfs.FS].
func (f *FS) Lock(string) (vfs.Lock, error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.locked {
		return nil, vfs.ErrLocked
	}
	f.locked = true
	return lock{f}, nil
}

type lock struct{ fs *FS }

func (lock) Check() error { return nil }

func (l lock) Release() error {
	l.fs.mu.Lock()
	defer l.fs.mu.Unlock()
	l.fs.locked = false
	return nil
}

// List implements [vfs.FS].
func (f *FS) List(string) (names []string, err error) {
	err = f.do(Read, func(error) error {
		names = slices.Sorted(maps.Keys(f.visible))
		return nil
	})
	return names, err
}

// Create implements [vfs.FS].
func (f *FS) Create(_, name string) (vfs.Writer, error) {
	h := handle{f, new(inode)}
	return h, f.do(Create, func(fault error) error {
		if f.happens(fault) {
			f.visible[name] = h.inode
		}
		return nil
	})
}

// Open implements [vfs.FS].
func (f *FS) Open(_, name string) (vfs.Reader, error) {
	h := handle{fs: f}
	err := f.do(Read, func(error) error {
		h.inode = f.visible[name]
		if h.inode == nil {
			return fs.ErrNotExist
		}
		return nil
	})
	return h, err
}

// Remove implements [vfs.FS].
func (f *FS) Remove(_, name string) error {
	return f.do(Remove, func(fault error) error {
		if f.visible[name] == nil {
			return fs.ErrNotExist
		}
		if f.happens(fault) {
			delete(f.visible, name)
		}
		return nil
	})
}

// SyncDir implements [vfs.FS].
func (f *FS) SyncDir(string) error {
	return f.do(SyncDir, func(fault error) error {
		if fault == nil {
			f.durable = maps.Clone(f.visible)
		}
		return nil
	})
}
