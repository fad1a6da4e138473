package cli

import (
	"context"
	"io"
)

// interruptible ends a read when its context ends, so that a signal stops a command
// whose input is idle. No read of a pipe or a terminal can be cancelled everywhere,
// so the one under way is left to end with its input, or with the process.
type interruptible struct {
	ctx   context.Context
	input io.Reader
}

func (r interruptible) Read(p []byte) (int, error) {
	if err := context.Cause(r.ctx); err != nil {
		return 0, err
	}
	var (
		data = make([]byte, min(len(p), 64<<10)) // the read may outlive p
		n    int
		err  error
		done = make(chan struct{})
	)
	go func() {
		defer close(done)
		n, err = r.input.Read(data)
	}()
	select {
	case <-done:
		return copy(p, data[:n]), err
	case <-r.ctx.Done():
		return 0, context.Cause(r.ctx)
	}
}
