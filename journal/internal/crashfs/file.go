package crashfs

import "io"

type inode struct {
	data   []byte
	synced int
	// lost are the stretches whose sync failed. As on Linux, a later sync succeeds
	// without saving them.
	lost [][2]int
}

type handle struct {
	fs *FS
	*inode
}

func (h handle) Write(p []byte) (n int, err error) {
	err = h.fs.do(Write, func(fault error) (err error) {
		n = len(p)
		if fault != nil {
			n = h.fs.random.IntN(n + 1)
		}
		if h.fs.capacity > 0 {
			if room := max(h.fs.capacity-h.fs.used(), 0); n > room {
				n, err = room, ErrNoSpace
			}
		}
		h.data = append(h.data, p[:n]...)
		return err
	})
	return n, err
}

func (h handle) Sync() error {
	return h.fs.do(Sync, func(fault error) error {
		if !h.fs.happens(fault) {
			h.lost = append(h.lost, [2]int{h.synced, len(h.data)})
		}
		h.synced = len(h.data)
		return nil
	})
}

func (h handle) ReadAt(p []byte, offset int64) (n int, err error) {
	err = h.fs.do(Read, func(fault error) error {
		if fault == nil {
			n = copy(p, h.data[min(int(offset), len(h.data)):])
		}
		return nil
	})
	if err == nil && n < len(p) {
		err = io.EOF
	}
	return n, err
}

func (handle) Close() error { return nil }
