//go:build !unix

package folder

import "io/fs"

func uid(fs.FileInfo) uint32 { return 0 }
