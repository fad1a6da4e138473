// Package spool holds bytes in memory while a shared limit allows, and past that
// in temporary files. A spool never waits for another to make room.
package spool

import (
	"errors"
	"io"
	"os"
	"sync"
)

// Allowance is the memory that each spool has without asking its pool, so that
// large ones cannot crowd out small ones. A connection costs about as much.
const Allowance = 32 << 10

var errFull = errors.New("the temporary files of other requests have reached their limit")

// Space is what spools share.
type Space struct {
	Memory, Disk *Pool
	largest      int64 // the most memory that one spool takes while the disk works
	// writing is held for each write to a file. Hundreds of fast uploads then wait in
	// line, where otherwise they would keep the processors from small requests.
	writing *sync.Mutex
}

// NewSpace takes the bytes that all spools together may have in memory and on disk,
// and those that one may have in memory.
func NewSpace(memory, disk, largest int64) *Space {
	return &Space{Memory: NewPool(memory), Disk: NewPool(disk), largest: largest, writing: new(sync.Mutex)}
}

// WithLargest returns the same space, for spools that may each have so many bytes in memory.
func (s Space) WithLargest(largest int64) *Space {
	s.largest = largest
	return &s
}

// A Spool is a run of bytes that only grows, until it is reset. It is safe for
// concurrent use.
type Spool struct {
	Space *Space
	// Expected is the likely final size, if above zero. It stops the memory from
	// growing further than is needed, and is never allocated on trust.
	Expected int64

	mu       sync.Mutex // guards what follows
	file     *os.File   // the first bytes, if there was no memory for them
	unlinked bool
	filed    int64
	memory   []byte // the rest
	charged  int64  // to Space.Memory
}

// Len returns the number of bytes held.
func (s *Spool) Len() int64 {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.filed + int64(len(s.memory))
}

// Write appends all of p, or none of it if neither memory nor disk has room.
func (s *Spool) Write(p []byte) (int, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if err := s.write(p); err != nil {
		return 0, err
	}
	return len(p), nil
}

// Keep is Write for bytes that must not be lost. It overdraws the memory where
// Write would fail, and returns Write's error.
func (s *Spool) Keep(p []byte) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	err := s.write(p)
	if err != nil {
		size, cost := s.growth(len(p))
		s.Space.Memory.used.Add(cost)
		s.grow(size, cost)
		s.memory = append(s.memory, p...)
	}
	return err
}

func (s *Spool) write(p []byte) error {
	if len(p) > cap(s.memory)-len(s.memory) {
		size, cost := s.growth(len(p))
		if cost > 0 && (s.filed > 0 || int64(len(s.memory)+len(p)) > s.Space.largest || !s.Space.Memory.TryTake(cost)) {
			return s.spill(p)
		}
		s.grow(size, cost)
	}
	s.memory = append(s.memory, p...)
	return nil
}

// growth returns the capacity that has room for n more bytes, and what it adds to the charge.
func (s *Spool) growth(n int) (size, cost int64) {
	needed := int64(len(s.memory) + n)
	size = max(needed, 2*int64(cap(s.memory)))
	for _, bound := range [...]int64{Allowance, s.Expected, s.Space.largest} {
		if needed <= bound {
			size = min(size, bound)
		}
	}
	return size, max(size-Allowance, 0) - s.charged
}

func (s *Spool) grow(size, cost int64) {
	s.memory = append(make([]byte, 0, size), s.memory...)
	s.charged += cost
}

// spill moves the memory's bytes, and then p, to the end of the file.
func (s *Spool) spill(p []byte) (err error) {
	s.Space.writing.Lock()
	defer s.Space.writing.Unlock()
	if s.file == nil {
		s.file, err = os.CreateTemp("", "onceward-")
		if err != nil {
			return err
		}
		// With no name, the file cannot outlive the process. Windows refuses this.
		s.unlinked = os.Remove(s.file.Name()) == nil
	}
	n := int64(len(s.memory) + len(p))
	if !s.Space.Disk.TryTake(n) {
		return errFull
	}
	_, err = s.file.WriteAt(s.memory, s.filed)
	if err == nil {
		_, err = s.file.WriteAt(p, s.filed+int64(len(s.memory)))
	}
	if err != nil {
		s.Space.Disk.Give(n)
		return err
	}
	s.filed += n
	s.dropMemory()
	return nil
}

func (s *Spool) dropMemory() {
	s.Space.Memory.Give(s.charged)
	s.memory, s.charged = nil, 0
}

// InMemory returns the spool's own bytes, unless some of them are in a file.
func (s *Spool) InMemory() (all []byte, ok bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.filed > 0 {
		return nil, false
	}
	return s.memory, true
}

// ReadAt fails with io.ErrUnexpectedEOF for bytes that the spool does not have, so
// that a reader which outlives Reset cannot take a part for the whole.
func (s *Spool) ReadAt(p []byte, offset int64) (n int, err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if offset+int64(len(p)) > s.filed+int64(len(s.memory)) {
		return 0, io.ErrUnexpectedEOF
	}
	if offset < s.filed {
		n, err = s.file.ReadAt(p[:min(int64(len(p)), s.filed-offset)], offset)
		if err == io.EOF {
			err = io.ErrUnexpectedEOF
		}
		if err != nil {
			return n, err
		}
	}
	return n + copy(p[n:], s.memory[max(offset-s.filed, 0):]), nil
}

// Reader reads the bytes that the spool has at present.
func (s *Spool) Reader() *io.SectionReader { return io.NewSectionReader(s, 0, s.Len()) }

// After returns a new slice that holds head and then all the bytes.
func (s *Spool) After(head []byte) ([]byte, error) {
	b := make([]byte, int64(len(head))+s.Len())
	_, err := s.ReadAt(b[copy(b, head):], 0)
	return b, err
}

// Reset empties the spool, and gives back all that it took.
func (s *Spool) Reset() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.dropMemory()
	if s.file == nil {
		return
	}
	_ = s.file.Close() // its bytes are not wanted
	if !s.unlinked {
		_ = os.Remove(s.file.Name())
	}
	s.Space.Disk.Give(s.filed)
	s.file, s.filed = nil, 0
}
