package hdfs_test

import (
	"bytes"
	"crypto/rand"
	"errors"
	"io"
	"io/fs"
	"path"
	"regexp"
	"strings"
	"sync"
	"testing"
)

func testFiles(t *testing.T, c cluster) {
	files := c.fs(t)
	_, err := files.List(c.dir)
	wantError(t, "listing a missing folder", err, fs.ErrNotExist)
	if _, err := files.Lock("events"); err == nil || !strings.Contains(err.Error(), "slash") {
		t.Fatalf("locking a relative path: %v", err)
	}
	lock := c.lock(t, files)
	_, err = files.Open(c.dir, "f")
	wantError(t, "opening a missing file", err, fs.ErrNotExist)
	wantError(t, "removing a missing file", files.Remove(c.dir, "f"), fs.ErrNotExist)

	must(t, c.write(t, files, "f", []byte("the first")).Close())
	must(t, c.write(t, files, "f", []byte("second")).Close())
	same(t, "files", c.files(t, files), []string{"f"})
	r, err := files.Open(c.dir, "f")
	must(t, err)
	b := make([]byte, 10)
	for offset, want := range map[int64]string{0: "second", 4: "nd", 6: "", 7: "", blockSize: ""} {
		if n, err := r.ReadAt(b, offset); string(b[:n]) != want || !errors.Is(err, io.EOF) {
			t.Errorf("at %d: got %q and %v, want %q and EOF", offset, b[:n], err, want)
		}
	}

	client := connect(t, c.options(t))
	for name, want := range map[string]fs.FileMode{c.dir: 0o700, path.Join(c.dir, "f"): 0o600} {
		info, err := client.Stat(name)
		must(t, err)
		if got := info.Mode().Perm(); got != want {
			t.Errorf("%s has mode %v, want %v", name, got, want)
		}
	}

	must(t, files.Remove(c.dir, "f"))
	_, err = r.ReadAt(b, 0)
	wantError(t, "reading a removed file", err, fs.ErrNotExist)
	if summary, err := client.GetContentSummary(c.dir); err != nil || summary.FileCount() != 0 {
		t.Fatalf("a removed file still takes room, or %v", err)
	}
	must(t, errors.Join(r.Close(), lock.Release()))
}

var syncedPacket = regexp.MustCompile(`Receiving one packet for block \S+(blk_\d+).*\n(?:\w+: \w+\n)*syncBlock: true`)

func testBlocks(t *testing.T, c cluster) {
	files := c.fs(t)
	c.lock(t, files)
	data := make([]byte, 2*blockSize+1000)
	_, _ = rand.Read(data)
	logged := len(c.dataNode().Log())
	w := c.write(t, files, "f", data)

	synced := map[string]bool{}
	for _, match := range syncedPacket.FindAllStringSubmatch(c.dataNode().Log()[logged:], -1) {
		synced[match[1]] = true
	}
	if len(synced) != 3 {
		t.Errorf("the DataNode was told to sync %d of the file's 3 blocks", len(synced))
	}

	r, err := c.fs(t).Open(c.dir, "f")
	must(t, err)
	var readers sync.WaitGroup
	for range 4 {
		readers.Go(func() {
			for _, offset := range []int{blockSize, 2000, 2 * blockSize, blockSize - 500, 0} {
				b := make([]byte, 1000)
				if _, err := r.ReadAt(b, int64(offset)); err != nil || !bytes.Equal(b, data[offset:][:1000]) {
					t.Errorf("at %d: the wrong bytes, or %v", offset, err)
				}
			}
		})
	}
	readers.Wait()
	must(t, errors.Join(w.Close(), r.Close()))
}
