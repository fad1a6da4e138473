//go:build linux || darwin || freebsd

package sqlitefile

import "syscall"

func freeSpace(path string) (free int64, known bool) {
	var disk syscall.Statfs_t
	err := syscall.Statfs(path, &disk)
	// A file system that has no size of its own reports no blocks.
	return int64(disk.Bavail) * int64(disk.Bsize), err == nil && disk.Blocks > 0 //nolint:unconvert // The types differ between systems.
}
