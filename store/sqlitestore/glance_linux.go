package sqlitestore

import (
	"golang.org/x/sys/unix"

	"github.com/onceward/onceward/internal/sqlitefile"
)

// glance is a [sqlitefile.Glance]. It is here because sqlstore, which imports that
// package, must reach no third-party code.
func glance(path string) (id sqlitefile.ID, size int64, ok bool) {
	const wanted = unix.STATX_INO | unix.STATX_SIZE
	var s unix.Statx_t
	if unix.Statx(unix.AT_FDCWD, path, 0, wanted, &s) != nil || s.Mask&wanted != wanted {
		return id, 0, false
	}
	return sqlitefile.ID{Device: unix.Mkdev(s.Dev_major, s.Dev_minor), Inode: s.Ino}, int64(s.Size), true
}
