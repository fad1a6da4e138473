// Package storeurl opens the store that a URL names.
package storeurl

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"os"
	"regexp"
	"strings"
	"time"
	"unicode"

	"github.com/onceward/onceward"
	"github.com/onceward/onceward/store/memstore"
	"github.com/onceward/onceward/store/sqlitestore"
)

// Default is the store of a command that is given none.
const Default = "sqlite:onceward.db"

// ErrInvalid is matched by the error for a URL that names no usable store.
var ErrInvalid = errors.New("invalid store URL")

// A Store is an open store, which its user must close.
type Store interface {
	onceward.Store
	Close() error
}

const forms = "use sqlite:PATH, redis://, rediss://, postgres://, mysql:// or memory:"

// openTimeout bounds all of Open for a server, which may not answer.
const openTimeout = 30 * time.Second

// Only the scheme of a URL is safe to print: the rest may hold a password.
var schemePattern = regexp.MustCompile(`^[a-zA-Z][a-zA-Z0-9+.-]*://`)

// Check finds the mistakes in url that show with no store opened.
func Check(url string) error {
	scheme, rest, _ := strings.Cut(url, ":")
	switch {
	case url != strings.TrimSpace(url) || strings.ContainsFunc(url, unicode.IsControl):
		// It would name another store, an empty one, where finished keys run again.
		return fmt.Errorf("%w: it has a control character, or a space at one end; is it from a file with Windows line ends?", ErrInvalid)
	case scheme == "sqlite":
		_, err := sqlitePath(rest)
		return err
	case url == "memory:":
		return nil
	case !schemePattern.MatchString(url):
		return fmt.Errorf("%w: %s", ErrInvalid, forms)
	}
	switch strings.ToLower(scheme) {
	case "redis", "rediss":
		return nil
	case "postgres", "postgresql", "mysql":
		_, err := parseServer(url)
		return err
	default:
		return fmt.Errorf("%w: there is no store for %s://; %s", ErrInvalid, scheme, forms)
	}
}

// LacksSQL reports whether url names a store that cannot hold an outbox.
func LacksSQL(url string) bool {
	scheme, _, _ := strings.Cut(strings.ToLower(url), ":")
	return scheme == "memory" || scheme == "redis" || scheme == "rediss"
}

// Open opens the store at url. Unless create is set, its file or table must exist
// already, so that a mistyped name is not taken for a store with no keys. No
// error holds the URL's password.
func Open(ctx context.Context, url string, create bool, log *slog.Logger) (Store, error) {
	if err := Check(url); err != nil {
		return nil, err
	}
	switch scheme, rest, _ := strings.Cut(url, ":"); {
	case scheme == "sqlite":
		return openSQLite(ctx, rest, create, log)
	case url == "memory:" && create:
		return memory{memstore.New()}, nil
	case url == "memory:":
		return nil, fmt.Errorf("%w: memory: lives inside one process, and no other can reach it", ErrInvalid)
	default:
		return openServer(ctx, scheme, url, create, log)
	}
}

func openServer(ctx context.Context, scheme, url string, create bool, log *slog.Logger) (Store, error) {
	ctx, cancel := context.WithTimeout(ctx, openTimeout)
	defer cancel()
	switch strings.ToLower(scheme) {
	case "redis", "rediss":
		return openRedis(ctx, url, log)
	case "mysql":
		return mysqlDatabase.open(ctx, url, create, log)
	default:
		return postgresDatabase.open(ctx, url, create, log)
	}
}

// sqlitePath returns the file that the text after "sqlite:" names.
func sqlitePath(path string) (string, error) {
	switch {
	case path == "":
		return "", fmt.Errorf("%w: sqlite: needs a path, as in sqlite:onceward.db", ErrInvalid)
	case path == ":memory:" || strings.Contains(path, "?") || strings.HasPrefix(path, " "):
		return "", fmt.Errorf("%w: sqlite: takes a file's path, with no parameters or leading space; memory: needs no file", ErrInvalid)
	case strings.HasPrefix(path, "///"):
		path = path[len("//"):]
	case strings.HasPrefix(path, "//"), strings.Contains(path, "://"):
		// Some tools read this as a relative path, and some as a host.
		return "", fmt.Errorf("%w: write sqlite:relative/path or sqlite:/absolute/path, without //", ErrInvalid)
	}
	return path, nil
}

func openSQLite(ctx context.Context, rest string, create bool, log *slog.Logger) (Store, error) {
	path, err := sqlitePath(rest)
	if err != nil {
		return nil, err
	}
	if !create {
		if _, err := os.Stat(path); errors.Is(err, fs.ErrNotExist) {
			return nil, fmt.Errorf("no store at %q: name the one that your proxy or service uses with --store", path)
		}
	}
	store, err := sqlitestore.OpenWith(ctx, path, sqlitestore.Logger(log))
	if err != nil {
		return nil, err
	}
	return store, nil
}

// memory gives the in-process store the Close that it has no need of.
type memory struct{ onceward.Store }

func (memory) Close() error { return nil }
