package vfs

import (
	"os"
	"syscall"
)

// syncData leaves out the modification time, which nothing reads.
func syncData(f *os.File) error {
	for {
		if err := syscall.Fdatasync(int(f.Fd())); err != syscall.EINTR {
			return os.NewSyscallError("fdatasync", err)
		}
	}
}
