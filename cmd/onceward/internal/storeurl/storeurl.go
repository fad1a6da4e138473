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

// Open opens the store at url. Unless create is set, its file or table must exist
// already, so that a mistyped name is not taken for a store with no keys. No
// error holds the URL's password.
func Open(ctx context.Context, url string, create bool, log *slog.Logger) (Store, error) {
	scheme, rest, _ := strings.Cut(url, ":")
	switch {
	case url != strings.TrimSpace(url) || strings.ContainsFunc(url, unicode.IsControl):
		// It would name another store, an empty one, where finished keys run again.
		return nil, fmt.Errorf("%w: it has a control character, or a space at one end; is it from a file with Windows line ends?", ErrInvalid)
	case scheme == "sqlite":
		return openSQLite(ctx, rest, create, log)
	case url == "memory:" && create:
		return memory{memstore.New()}, nil
	case url == "memory:":
		return nil, fmt.Errorf("%w: memory: lives inside one process, and no other can reach it", ErrInvalid)
	case schemePattern.MatchString(url):
		return openServer(ctx, scheme, url, create, log)
	default:
		return nil, fmt.Errorf("%w: %s", ErrInvalid, forms)
	}
}

func openServer(ctx context.Context, scheme, url string, create bool, log *slog.Logger) (Store, error) {
	ctx, cancel := context.WithTimeout(ctx, openTimeout)
	defer cancel()
	switch strings.ToLower(scheme) {
	case "redis", "rediss":
		return openRedis(ctx, url, log)
	case "postgres", "postgresql":
		return postgresDatabase.open(ctx, url, create, log)
	case "mysql":
		return mysqlDatabase.open(ctx, url, create, log)
	default:
		return nil, fmt.Errorf("%w: there is no store for %s://; %s", ErrInvalid, scheme, forms)
	}
}

func openSQLite(ctx context.Context, path string, create bool, log *slog.Logger) (Store, error) {
	switch {
	case path == "":
		return nil, fmt.Errorf("%w: sqlite: needs a path, as in sqlite:onceward.db", ErrInvalid)
	case path == ":memory:" || strings.Contains(path, "?") || strings.HasPrefix(path, " "):
		return nil, fmt.Errorf("%w: sqlite: takes a file's path, with no parameters or leading space; memory: needs no file", ErrInvalid)
	case strings.HasPrefix(path, "///"):
		path = path[len("//"):]
	case strings.HasPrefix(path, "//"), strings.Contains(path, "://"):
		// Some tools read this as a relative path, and some as a host.
		return nil, fmt.Errorf("%w: write sqlite:relative/path or sqlite:/absolute/path, without //", ErrInvalid)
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
