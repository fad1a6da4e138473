package hdfsfs

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"path"
	"slices"

	"github.com/onceward/onceward/journal/vfs"
)

// A reader holds no connection, since a backlog can have hundreds of files. It
// reads by the page, since a trip to HDFS costs far more than an event's bytes.
type reader struct {
	fs        *fileSystem
	dir, name string
}

func (f *fileSystem) Open(dir, name string) (vfs.Reader, error) {
	if _, err := f.defaults(); err != nil {
		return nil, err
	}
	if _, err := f.client.Stat(path.Join(dir, name)); err != nil {
		return nil, err
	}
	return &reader{f, dir, name}, nil
}

func (r *reader) ReadAt(b []byte, offset int64) (n int, err error) {
	if offset < 0 {
		return 0, fs.ErrInvalid
	}
	for n < len(b) {
		at := offset + int64(n)
		from := int(at % pageSize)
		to := min(from+len(b)-n, pageSize)
		data, err := r.fs.pages.get(r, at-int64(from)).read(to)
		if err != nil {
			return n, r.explain(err)
		}
		n += copy(b[n:], data[min(from, len(data)):])
		if len(data) < to {
			return n, io.EOF
		}
	}
	return n, nil
}

// extend appends to data the file's bytes from offset on, until it fills a page.
// It opens the file anew: a FileReader keeps the length it first saw, and once it
// has read past its first block, a Seek can land in the wrong place.
func (r *reader) extend(data []byte, offset int64) ([]byte, error) {
	file, err := r.fs.client.Open(path.Join(r.dir, r.name))
	if err != nil {
		return data, err
	}
	defer func() { _ = file.Close() }() // nothing was written through it
	n := int(max(0, min(file.Stat().Size()-offset, int64(pageSize-len(data)))))
	if n == 0 {
		return data, nil
	}
	longer := slices.Grow(data, n)[:len(data)+n]
	if _, err := file.ReadAt(longer[len(data):], offset); err != nil {
		return data, err
	}
	return longer, nil
}

func (r *reader) explain(err error) error {
	if _, gone := r.fs.client.Stat(path.Join(r.dir, r.name)); errors.Is(gone, fs.ErrNotExist) {
		return gone
	}
	if l, notHeld := r.fs.held(r.dir); notHeld == nil {
		l.mend(r.name)
	}
	// A server that hung up must not pass for the end of the file.
	if errors.Is(err, io.EOF) {
		return fmt.Errorf("hdfsfs: the connection ended: %w", io.ErrUnexpectedEOF)
	}
	return err
}

func (r *reader) Close() error {
	r.fs.pages.drop(r)
	return nil
}
