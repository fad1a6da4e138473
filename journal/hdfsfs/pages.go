package hdfsfs

import (
	"slices"
	"sync"
)

const pageSize, maxPages = 256 << 10, 32

// A page is as much of one stretch of a file as has been read. Files only grow,
// so it can be short, but never stale.
type page struct {
	reader *reader
	start  int64

	mu   sync.Mutex
	data []byte // under mu; only appended to
}

// read returns the page: n bytes or more, unless the file ends first.
func (p *page) read(n int) (data []byte, err error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if len(p.data) < n {
		p.data, err = p.reader.extend(p.data, p.start+int64(len(p.data)))
	}
	return p.data, err
}

type pageCache struct {
	mu    sync.Mutex
	pages []*page // under mu; the last used is last
}

func (c *pageCache) get(r *reader, start int64) *page {
	c.mu.Lock()
	defer c.mu.Unlock()
	p := &page{reader: r, start: start}
	if i := slices.IndexFunc(c.pages, func(p *page) bool { return p.reader == r && p.start == start }); i >= 0 {
		p = c.pages[i]
		c.pages = slices.Delete(c.pages, i, i+1)
	} else if len(c.pages) == maxPages {
		c.pages = slices.Delete(c.pages, 0, 1)
	}
	c.pages = append(c.pages, p)
	return p
}

func (c *pageCache) drop(r *reader) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.pages = slices.DeleteFunc(c.pages, func(p *page) bool { return p.reader == r })
}
