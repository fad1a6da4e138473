package hdfsfs

import (
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"strings"
	"sync"

	"github.com/colinmarc/hdfs/v2"

	"github.com/onceward/onceward/journal/vfs"
)

// A lock is a folder that is named for its holder, and is never made twice:
//
//	DIR/lock/HOST-pidPID-RANDOM/
//
// It gets there inside a new DIR/lock, by a rename that HDFS refuses unless the
// old one is empty. A takeover deletes it. Files come and go by way of it, so the
// NameNode itself refuses a former holder, however long ago that one last checked.
type lock struct {
	client      *hdfs.Client
	dir, folder string
	forget      func()
	// unclosed has the files whose Close failed: by name, when to next recover each.
	unclosed sync.Map
}

func (f *fileSystem) Lock(dir string) (vfs.Lock, error) {
	if err := checkPath(dir); err != nil {
		return nil, err
	}
	dir = path.Clean(dir)
	l := &lock{client: f.client, dir: dir, folder: path.Join(dir, "lock", holderName())}
	l.forget = func() { f.locks.CompareAndDelete(dir, l) }
	// Create and Remove could not tell two holders apart, so TakeOver is no help here.
	if _, taken := f.locks.LoadOrStore(dir, l); taken {
		return nil, fmt.Errorf("%w: it is open in this process", vfs.ErrLocked)
	}
	err := l.acquire(f.takeOver)
	if err == nil {
		err = f.fence(l)
	}
	if err != nil {
		_ = l.Release() // err says more
		return nil, err
	}
	return l, nil
}

func random() string { return rand.Text()[:16] }

func holderName() string {
	host, _ := os.Hostname() // it is only for people to read
	return fmt.Sprintf("%s-pid%d-%s", strings.NewReplacer("/", "_", ":", "_").Replace(host), os.Getpid(), random())
}

func (l *lock) acquire(takeOver bool) error {
	parent, name := path.Dir(l.folder), path.Base(l.folder)
	claim := parent + "." + name
	if err := l.client.MkdirAll(path.Join(claim, name), dirMode); err != nil {
		return err
	}
	defer func() { _ = l.client.RemoveAll(claim) }() // it holds no file, and nothing reads it
	if takeOver {
		if err := l.evict(); err != nil {
			return err
		}
	}
	err := l.client.Rename(claim, parent)
	if refusal, ok := errors.AsType[remoteError](err); !ok || !strings.Contains(refusal.Message(), "not empty") {
		return err
	}
	holder := "someone" // who has gone again
	if holders, _ := l.holders(); len(holders) > 0 {
		holder = holders[0].Name()
	}
	if takeOver {
		return fmt.Errorf("%w: %s took it over at the same moment", vfs.ErrLocked, holder)
	}
	return fmt.Errorf("%w: %s has it, or died with it; to take it over, use hdfsfs.TakeOver or --take-over", vfs.ErrLocked, holder)
}

func (l *lock) holders() ([]fs.FileInfo, error) { return l.client.ReadDir(path.Dir(l.folder)) }

func (l *lock) evict() error {
	holders, err := l.holders()
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	for _, holder := range holders {
		err = errors.Join(err, l.client.RemoveAll(path.Join(path.Dir(l.folder), holder.Name())))
	}
	return err
}

func (l *lock) Check() error {
	_, err := l.client.Stat(l.folder)
	if errors.Is(err, fs.ErrNotExist) {
		return fmt.Errorf("%w: it has been taken over", vfs.ErrLocked)
	}
	return err
}

// explain keeps a missing lock from passing for a missing file.
func (l *lock) explain(err error) error {
	if lost := l.Check(); lost != nil {
		return lost
	}
	return err
}

func (l *lock) Release() error {
	defer l.forget()
	return l.client.RemoveAll(l.folder)
}
