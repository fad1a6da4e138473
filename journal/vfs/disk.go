package vfs

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"syscall"

	"github.com/gofrs/flock"
)

// Disk is the local file system. It creates folders with mode 0700 and files with
// mode 0600. Its lock ends with the process that holds it.
var Disk FS = disk{}

type disk struct{}

func (d disk) Lock(dir string) (Lock, error) {
	if err := d.makeDir(filepath.Clean(dir)); err != nil {
		return nil, err
	}
	l := &diskLock{dir: dir, locks: []*flock.Flock{flock.New(filepath.Join(dir, "lock"))}}
	if runtime.GOOS != "windows" { // elsewhere, someone can take the file for stale and delete it
		l.locks = append(l.locks, flock.New(dir, flock.SetFlag(os.O_RDONLY)))
	}
	for _, lock := range l.locks {
		held, err := lock.TryLock()
		if err == nil && !held {
			err = fmt.Errorf("%w: it is open in this process or another", ErrLocked)
		}
		if err != nil {
			return nil, errors.Join(err, l.Release())
		}
	}
	var err error
	if l.folder, err = os.Stat(dir); err != nil {
		return nil, errors.Join(err, l.Release())
	}
	return l, nil
}

// makeDir syncs each parent, or a power cut could take the new folder with it.
func (d disk) makeDir(dir string) error {
	parent := filepath.Dir(dir)
	if _, err := os.Stat(dir); !errors.Is(err, fs.ErrNotExist) || parent == dir {
		return err
	}
	if err := d.makeDir(parent); err != nil {
		return err
	}
	if err := os.Mkdir(dir, 0o700); err != nil && !errors.Is(err, fs.ErrExist) {
		return err
	}
	return d.SyncDir(parent)
}

type diskLock struct {
	dir    string
	folder fs.FileInfo
	locks  []*flock.Flock
}

func (l *diskLock) Check() error { return stillAt(l.dir, l.folder) }

// stillAt returns [ErrFolderLost] if path has stopped leading to what it once did.
func stillAt(path string, opened fs.FileInfo) error {
	now, err := os.Stat(path)
	if errors.Is(err, fs.ErrNotExist) || errors.Is(err, syscall.ENOTDIR) || (err == nil && !os.SameFile(now, opened)) {
		return ErrFolderLost
	}
	return err
}

func (l *diskLock) Release() (err error) {
	for _, lock := range l.locks {
		err = errors.Join(err, lock.Unlock())
	}
	return err
}

func (disk) List(dir string) (names []string, err error) {
	entries, err := os.ReadDir(dir)
	for _, entry := range entries {
		if !entry.IsDir() {
			names = append(names, entry.Name())
		}
	}
	return names, err
}

func (disk) Create(dir, name string) (Writer, error) {
	f, err := os.OpenFile(filepath.Join(dir, name), os.O_WRONLY|os.O_CREATE|os.O_TRUNC, 0o600)
	if err != nil {
		return nil, err
	}
	created, err := f.Stat()
	if err != nil {
		return nil, errors.Join(err, f.Close())
	}
	return &diskWriter{file: f, created: created}, nil
}

func (disk) Open(dir, name string) (Reader, error) {
	f, err := os.Open(filepath.Join(dir, name))
	if err != nil {
		return nil, err
	}
	return f, nil
}

func (disk) Remove(dir, name string) error { return os.Remove(filepath.Join(dir, name)) }

func (disk) SyncDir(dir string) error {
	if runtime.GOOS == "windows" {
		return nil // a folder cannot be synced there
	}
	f, err := os.Open(dir)
	if err != nil {
		return err
	}
	return errors.Join(f.Sync(), f.Close())
}

// A diskWriter keeps zeros ahead of its end. A sync that overwrites them changes
// neither the file's size nor its blocks, and so need not wait for the file
// system's own journal.
type diskWriter struct {
	file        *os.File
	created     fs.FileInfo
	end, filled int64
}

var zeros [256 << 10]byte

// smallWrite is the size up to which that saves more than writing twice costs.
const smallWrite = 64 << 10

func (w *diskWriter) Write(p []byte) (int, error) {
	n, err := w.file.WriteAt(p, w.end)
	w.end += int64(n)
	if err == nil && w.end > w.filled && n <= smallWrite {
		ahead, _ := w.file.WriteAt(zeros[:min(w.end, int64(len(zeros)))], w.end) // a disk with no room for them is only slower
		w.filled = w.end + int64(ahead)
	}
	return n, err
}

// Sync fails for a file that has lost its name, since no restart would find it.
func (w *diskWriter) Sync() error {
	if err := syncData(w.file); err != nil {
		return err
	}
	if surelyAt(w.file.Name(), w.created) {
		return nil
	}
	return stillAt(w.file.Name(), w.created)
}

func (w *diskWriter) Close() error { return errors.Join(w.file.Truncate(w.end), w.file.Close()) }
