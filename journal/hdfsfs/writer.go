package hdfsfs

import (
	"time"

	"github.com/colinmarc/hdfs/v2"
)

type writer struct {
	lock            *lock
	name            string
	file            *hdfs.FileWriter
	size, blockSize int64
}

// Write syncs each block as it fills: the client ends a block with no sync, and
// Hsync reaches only the last.
func (w *writer) Write(p []byte) (written int, err error) {
	for written < len(p) && err == nil {
		var n int
		room := w.blockSize - w.size%w.blockSize
		n, err = w.file.Write(p[written:][:min(int64(len(p)-written), room)])
		written, w.size = written+n, w.size+int64(n)
		if err == nil && int64(n) == room {
			err = w.file.Sync()
		}
	}
	return written, err
}

// Sync also tells the NameNode the new length, which is what readers go by.
func (w *writer) Sync() error { return w.file.Hsync() }

// Close never calls Abandon, as the client advises after a failure: that would
// drop the last block, with all that was synced in it.
func (w *writer) Close() error {
	err := w.file.Close()
	for pause := 2 * time.Millisecond; hdfs.IsErrReplicating(err) && pause < 10*time.Second; pause *= 2 {
		time.Sleep(pause)
		err = w.file.Close()
	}
	if err != nil {
		w.lock.unclosed.Store(w.name, time.Time{})
		w.lock.mend(w.name)
	}
	return err
}
