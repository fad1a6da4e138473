package hdfsfs

import (
	"errors"
	"fmt"
	"io/fs"
	"path"
	"time"

	"github.com/colinmarc/hdfs/v2"
)

// Each request to recover a file cancels the one before it, so the pauses between
// them grow. Together they come to about two minutes.
const firstPause, lastPause = 125 * time.Millisecond, 64 * time.Second

// fence has HDFS close every file that an earlier writer left open. That fails the
// writer's syncs, and settles how long each file is.
func (f *fileSystem) fence(l *lock) error {
	open, err := f.List(l.dir)
	if err != nil {
		return err
	}
	for pause := firstPause; ; pause *= 2 {
		// Had the lock been lost before the listing, these could be a successor's files.
		if err := l.Check(); err != nil {
			return err
		}
		if open, err = l.closeFiles(open); err != nil || len(open) == 0 {
			return err
		}
		if pause > lastPause {
			return fmt.Errorf("hdfsfs: HDFS has not closed %s for its last writer: are its DataNodes up?", open[0])
		}
		time.Sleep(pause)
	}
}

// closeFiles starts to recover the files, and returns those that are still open.
func (l *lock) closeFiles(names []string) (open []string, err error) {
	for _, name := range names {
		switch closed, err := l.client.RecoverLease(path.Join(l.dir, name)); {
		case closed, errors.Is(err, fs.ErrNotExist):
		case err == nil, awaitsReplicas(err):
			open = append(open, name)
		default:
			return nil, err
		}
	}
	return open, nil
}

// awaitsReplicas recognises a file whose writer died in the middle of closing it.
func awaitsReplicas(err error) bool {
	remote, ok := errors.AsType[remoteError](err)
	return ok && remote.Exception() == "org.apache.hadoop.hdfs.protocol.AlreadyBeingCreatedException"
}

type remoteError interface {
	error
	hdfs.Error
}

// mend asks HDFS to close a file of ours whose Close failed. Until it has, a
// DataNode that restarted will not serve the file; and while the client lives, it
// never would unasked.
func (l *lock) mend(name string) {
	const pause = 4 * time.Second // longer than a DataNode waits between heartbeats
	due, ok := l.unclosed.Load(name)
	if !ok || time.Now().Before(due.(time.Time)) || !l.unclosed.CompareAndSwap(name, due, time.Now().Add(pause)) || l.Check() != nil {
		return
	}
	if open, err := l.closeFiles([]string{name}); err == nil && len(open) == 0 {
		l.unclosed.Delete(name)
	}
}
