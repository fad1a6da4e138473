//go:build !linux

package vfs

import (
	"io/fs"
	"os"
)

func syncData(f *os.File) error { return f.Sync() }

// surelyAt is a shortcut that only Linux has.
func surelyAt(string, fs.FileInfo) bool { return false }
