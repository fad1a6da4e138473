// Package hdfsfs keeps a journal on HDFS.
//
// HDFS cannot tell a dead writer from a slow one, so a journal's lock outlives a
// crash, and the next writer needs [TakeOver].
package hdfsfs

import (
	"errors"
	"fmt"
	"io/fs"
	"path"
	"sync"

	"github.com/colinmarc/hdfs/v2"

	"github.com/onceward/onceward/journal/vfs"
)

const dirMode, fileMode = 0o700, 0o600

// An Option configures [New].
type Option func(*fileSystem)

// TakeOver takes each journal that is opened from whoever has it, alive or dead.
// That writer can then acknowledge and delete nothing.
func TakeOver() Option { return func(f *fileSystem) { f.takeOver = true } }

// New returns the file system that client is connected to. Folders are named by
// absolute paths. Close the client after the journals that use it.
//
// A call waits for a silent server as long as the client does: see [Bounded].
func New(client *hdfs.Client, opts ...Option) vfs.FS {
	f := &fileSystem{client: client}
	for _, opt := range opts {
		opt(f)
	}
	return f
}

type fileSystem struct {
	client   *hdfs.Client
	takeOver bool
	locks    sync.Map // of *lock by folder, from Lock until Release
	pages    pageCache

	asking sync.Mutex // the client caches the server's defaults with no lock of its own
}

func (f *fileSystem) defaults() (hdfs.ServerDefaults, error) {
	f.asking.Lock()
	defer f.asking.Unlock()
	return f.client.ServerDefaults()
}

func checkPath(dir string) error {
	if !path.IsAbs(dir) {
		return errors.New("hdfsfs: the folder's path must start with a slash")
	}
	return nil
}

func (f *fileSystem) List(dir string) (names []string, err error) {
	if err := checkPath(dir); err != nil {
		return nil, err
	}
	entries, err := f.client.ReadDir(path.Clean(dir))
	for _, entry := range entries {
		if !entry.IsDir() {
			names = append(names, entry.Name())
		}
	}
	return names, err
}

// Create makes the file in the lock's folder, and moves it into place.
func (f *fileSystem) Create(dir, name string) (vfs.Writer, error) {
	l, err := f.held(dir)
	if err != nil {
		return nil, err
	}
	defaults, err := f.defaults()
	if err != nil {
		return nil, err
	}
	staged := path.Join(l.folder, random())
	file, err := f.client.CreateFile(staged, defaults.Replication, defaults.BlockSize, fileMode)
	if err != nil {
		return nil, l.explain(err)
	}
	if err := f.client.Rename(staged, path.Join(dir, name)); err != nil {
		_ = f.client.Remove(staged) // or else it goes with the lock
		return nil, l.explain(err)
	}
	return &writer{lock: l, name: name, file: file, blockSize: defaults.BlockSize}, nil
}

// Remove moves the file into the lock's folder, and deletes it there.
func (f *fileSystem) Remove(dir, name string) error {
	l, err := f.held(dir)
	if err != nil {
		return err
	}
	doomed := path.Join(l.folder, name)
	if err := f.client.Rename(path.Join(dir, name), doomed); err != nil {
		return l.explain(err)
	}
	l.unclosed.Delete(name)
	_ = f.client.Remove(doomed) // or else it goes with the lock
	return nil
}

// SyncDir has nothing to do: a NameNode logs each change before it answers.
func (*fileSystem) SyncDir(string) error { return nil }

func (f *fileSystem) held(dir string) (*lock, error) {
	if l, ok := f.locks.Load(path.Clean(dir)); ok {
		return l.(*lock), nil
	}
	return nil, fmt.Errorf("hdfsfs: %s is not locked: %w", dir, fs.ErrPermission)
}
