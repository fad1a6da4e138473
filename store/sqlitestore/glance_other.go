//go:build !linux

package sqlitestore

import "github.com/onceward/onceward/internal/sqlitefile"

func glance(string) (id sqlitefile.ID, size int64, ok bool) { return id, 0, false }
