// Package vfs is all that a journal needs of a file system. Any that can append
// to a file and sync it will do.
package vfs

import (
	"errors"
	"io"
)

// ErrLocked means that another writer has the journal's folder.
var ErrLocked = errors.New("journal: the folder belongs to another writer")

// ErrFolderLost means that the folder, or a file in it, was deleted, moved or replaced
// while the journal was open.
var ErrFolderLost = errors.New("journal: the folder or a file in it was deleted, moved or replaced")

// An FS holds journals. Each is a folder of files that are written once, from
// start to end. Its methods are called concurrently. An error for a missing file
// or folder matches [io/fs.ErrNotExist].
type FS interface {
	// Lock creates dir durably if it is missing, and makes the caller its only
	// writer, or returns [ErrLocked]. Once it has returned, no earlier writer can
	// sync any file that is in dir.
	Lock(dir string) (Lock, error)
	// List returns the names of the files in dir.
	List(dir string) ([]string, error)
	// Create makes an empty file, which replaces any of that name.
	Create(dir, name string) (Writer, error)
	// Open opens a file that may still be growing.
	Open(dir, name string) (Reader, error)
	// Remove deletes a file.
	Remove(dir, name string) error
	// SyncDir makes the creations and removals in dir durable.
	SyncDir(dir string) error
}

// A SpaceFS is an [FS] that knows how full it is, so that a journal can leave room on it.
type SpaceFS interface {
	// Space returns the free bytes, and all the bytes, of the disk that holds dir.
	Space(dir string) (free, total int64, err error)
}

// A Lock is the right to write to a folder.
type Lock interface {
	// Check returns [ErrLocked] if another writer has taken over, and
	// [ErrFolderLost] if the folder is not the one that was locked.
	Check() error
	Release() error
}

// A Writer appends to a file. It is used by one goroutine at a time. Until it is
// closed, the file may have zeros past what was written.
type Writer interface {
	io.WriteCloser
	// Sync makes all that was written durable, and visible to every Reader.
	Sync() error
}

// A Reader reads a file, from several goroutines at once.
type Reader interface {
	io.ReaderAt
	io.Closer
}
