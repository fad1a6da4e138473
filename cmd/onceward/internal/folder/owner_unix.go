//go:build unix

package folder

import (
	"io/fs"
	"syscall"
)

func uid(info fs.FileInfo) uint32 { return info.Sys().(*syscall.Stat_t).Uid }
