// Package sqlitefile watches what SQLite does not: that its open files are still
// the ones at their paths, and how much room their disk has left.
package sqlitefile

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
)

// A Set is the files of one database, as they were when it was opened. The zero
// Set has none, and passes every check.
type Set struct {
	opened []file
	log    string // the write-ahead log's path; empty in a borrowed database

	glance Glance
	logID  ID // as glance saw it when the database was opened
}

// A Glance tells which file a path leads to, and its size, and does not read the
// file's times. Once those are read, Linux stamps the next write with a finer time,
// which the next sync must then store too. So a stat of the log slows every commit.
type Glance func(path string) (id ID, size int64, ok bool)

// An ID tells one file from every other that exists at the same time.
type ID struct{ Device, Inode uint64 }

type file struct {
	path string
	info fs.FileInfo
}

// Own returns the Set of a database in WAL mode. The caller keeps a connection
// open, since SQLite deletes the -wal and -shm files with the last one.
func Own(path string, glance Glance) (*Set, error) {
	resolved, err := filepath.EvalSymlinks(path)
	if err != nil {
		return nil, err
	}
	s := &Set{log: resolved + "-wal", glance: glance}
	s.logID, _, _ = glance(s.log)
	for _, path := range []string{path, s.log, resolved + "-shm"} {
		info, err := os.Stat(path)
		if err != nil {
			return nil, err
		}
		s.opened = append(s.opened, file{path, info})
	}
	return s, nil
}

// borrowed returns the Set of an application's database, whose other files come
// and go with its connections. It is empty for a database that is not on disk.
func borrowed(path string) *Set {
	info, err := os.Stat(path)
	if err != nil {
		return &Set{}
	}
	return &Set{opened: []file{{path, info}}}
}

// Owned reports whether s comes from [Own].
func (s *Set) Owned() bool { return s.log != "" }

// Check returns an error if a file has left its path. SQLite would go on writing
// to it, where no other process, and no later one, would look.
func (s *Set) Check() error {
	for _, f := range s.opened {
		if f.path == s.log && s.logIsInPlace() {
			continue
		}
		info, err := os.Stat(f.path)
		switch {
		case errors.Is(err, fs.ErrNotExist):
			return fmt.Errorf("%q was deleted or moved while in use", f.path)
		case err != nil:
			return err
		case !os.SameFile(info, f.info):
			return fmt.Errorf("%q was replaced while in use", f.path)
		}
	}
	return nil
}

// logIsInPlace returns false if a glance cannot tell.
func (s *Set) logIsInPlace() bool {
	id, _, ok := s.glance(s.log)
	return ok && id == s.logID
}

// Space returns the bytes that are free on the disk, and the size of the
// write-ahead log. They are not known for a borrowed database, nor on every system.
func (s *Set) Space() (free, log int64, known bool) {
	if s.log == "" {
		return 0, 0, false
	}
	_, log, ok := s.glance(s.log)
	if !ok {
		info, err := os.Stat(s.log)
		if err != nil {
			return 0, 0, false
		}
		log = info.Size()
	}
	free, known = freeSpace(s.log)
	return free, log, known
}
