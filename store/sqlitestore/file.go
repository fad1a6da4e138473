package sqlitestore

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"io/fs"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"sync"

	"github.com/onceward/onceward/internal/sqlitebusy"
	"github.com/onceward/onceward/store/sqlstore"
)

const (
	schemaTable  = sqlstore.DefaultTable + "_schema"
	smallestPage = 512
)

// Closing any descriptor of a file drops all of the process's POSIX locks on it.
// So only a new file is opened outside SQLite, and creating keeps other Opens
// away until it is closed.
var creating sync.Mutex

// ensureFile makes the file if it is missing. SQLite would let everyone read
// it, but does copy its mode to the -wal and -shm files.
func ensureFile(path string) error {
	creating.Lock()
	defer creating.Unlock()
	f, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600) //nolint:gosec // The user chooses the path.
	if err == nil {
		return f.Close()
	}
	info, statErr := os.Stat(path)
	switch {
	case statErr != nil && errors.Is(err, fs.ErrExist):
		return statErr
	case statErr != nil && errors.Is(err, fs.ErrNotExist):
		return fmt.Errorf("the folder %q does not exist", filepath.Dir(path))
	case statErr != nil:
		return fmt.Errorf("cannot create a file in %q: %w", filepath.Dir(path), errors.Unwrap(err))
	case info.IsDir():
		return errors.New("it is a folder; name a file in it")
	case !info.Mode().IsRegular():
		return errors.New("it is not a regular file")
	case info.Size() == 0:
		return os.Chmod(path, 0o600)
	case info.Size() < smallestPage:
		// SQLite would take a one-byte file for an empty one, and overwrite it.
		return errors.New("file is not a database")
	}
	return nil
}

// inspect refuses a file that is not ours, and reports whether it has no tables.
func inspect(ctx context.Context, path string) (fresh bool, err error) {
	// A writer would fold an existing log into the file when it closes. A reader
	// would leave a new log behind.
	resolved, err := filepath.EvalSymlinks(path)
	if err != nil {
		return false, err
	}
	mode := "mode=rw"
	if _, err := os.Stat(resolved + "-wal"); err == nil {
		mode = "mode=ro"
	}
	db, err := sql.Open("sqlite", uri(path, mode))
	if err != nil {
		return false, err
	}
	defer func() { err = errors.Join(err, db.Close()) }()

	var all, ours int
	err = sqlitebusy.Retry(ctx, func() error {
		const query = "SELECT count(*), count(*) FILTER (WHERE name = ?) FROM sqlite_schema"
		return db.QueryRowContext(ctx, query, schemaTable).Scan(&all, &ours)
	})
	if err == nil && all > 0 && ours == 0 {
		err = errors.New("it is another application's database; name a new file, or share this one through sqlstore.New")
	}
	return all == 0, err
}

// uri escapes an absolute path for SQLite.
func uri(path, query string) string {
	path = filepath.ToSlash(path)
	if !strings.HasPrefix(path, "/") {
		path = "/" + path // before a drive letter
	}
	return (&url.URL{Scheme: "file", Path: path, RawQuery: query}).String()
}
