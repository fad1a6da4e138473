package vfs

import (
	"io/fs"
	"os"
	"syscall"

	"golang.org/x/sys/unix"
)

// syncData leaves out the modification time, which nothing reads.
func syncData(f *os.File) error {
	for {
		if err := syscall.Fdatasync(int(f.Fd())); err != syscall.EINTR {
			return os.NewSyscallError("fdatasync", err)
		}
	}
}

// surelyAt reports whether path is seen to lead to the opened file. Unlike os.Stat, it does
// not ask for the file's times. Once they have been read, a recent kernel gives the next write
// a new one, and the next sync can then have to write the inode too.
func surelyAt(path string, opened fs.FileInfo) bool {
	var now unix.Statx_t
	err := unix.Statx(unix.AT_FDCWD, path, 0, unix.STATX_INO, &now)
	was, ok := opened.Sys().(*syscall.Stat_t)
	return err == nil && ok && now.Mask&unix.STATX_INO != 0 && now.Ino == was.Ino &&
		unix.Mkdev(now.Dev_major, now.Dev_minor) == uint64(was.Dev) //nolint:unconvert // its type differs between processors
}
