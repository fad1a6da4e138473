// Package folder finds the journal that a path or an hdfs:// URL names.
package folder

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"strings"

	"github.com/colinmarc/hdfs/v2"

	"github.com/onceward/onceward/internal/operator/keys"
	"github.com/onceward/onceward/journal/vfs"
)

// ErrInvalid is matched by the error for a name that no folder can have.
var ErrInvalid = errors.New("invalid folder")

const forms = "use a path, or hdfs://[USER@]HOST:PORT/PATH"

// A scheme has two letters or more, since C:// is a path.
var schemePattern = regexp.MustCompile(`^[a-zA-Z][a-zA-Z0-9+.-]+://`)

// A Folder is one that exists. Its user must close it.
type Folder struct {
	FS  vfs.FS
	Dir string

	name   string
	client *hdfs.Client // nil on the local disk
}

// IsHDFS reports whether name is meant as an HDFS URL, valid or not.
func IsHDFS(name string) bool { return strings.HasPrefix(strings.ToLower(name), "hdfs:") }

// Open finds the folder, and never creates it. With takeOver, a journal that is
// opened on HDFS is taken from its writer.
func Open(ctx context.Context, name string, takeOver bool) (*Folder, error) {
	switch {
	case name == "":
		return nil, fmt.Errorf("%w: its name is empty", ErrInvalid)
	case IsHDFS(name):
		return openHDFS(ctx, name, takeOver)
	case schemePattern.MatchString(name):
		return nil, fmt.Errorf("%w: a journal cannot be on %s; %s", ErrInvalid, schemePattern.FindString(name), forms)
	}
	f := &Folder{FS: vfs.Disk, Dir: name, name: name}
	if err := f.check(os.Stat(name)); err != nil {
		return nil, err
	}
	return f, nil
}

// check takes the results of a Stat of the folder.
func (f *Folder) check(info fs.FileInfo, err error) error {
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return fmt.Errorf("no journal at %s: the folder does not exist", f)
	case err != nil:
		return err
	case !info.IsDir():
		return fmt.Errorf("no journal at %s: it is a file, and a journal is a folder", f)
	default:
		return nil
	}
}

// OnHDFS reports whether the folder is on HDFS, where a lock outlives its writer.
func (f *Folder) OnHDFS() bool { return f.client != nil }

// String returns a name that is safe to print.
func (f *Folder) String() string { return keys.Printable(f.name) }

// Close ends the connection to HDFS, if there is one.
func (f *Folder) Close() error {
	if f.client == nil {
		return nil
	}
	return f.client.Close()
}

// Location names the folder in a way that does not depend on the working directory.
func (f *Folder) Location() string {
	if abs, err := filepath.Abs(f.Dir); err == nil && !f.OnHDFS() {
		return abs
	}
	return f.name
}
