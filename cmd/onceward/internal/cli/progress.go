package cli

import (
	"io"
	"os"
	"time"

	"github.com/schollz/progressbar/v3"
	"golang.org/x/term"
)

// unknownTotal gives a progress bar that only counts.
const unknownTotal = -1

// A progress is a bar on a terminal. Anywhere else it shows nothing.
type progress struct{ bar *progressbar.ProgressBar }

// countProgress shows on w how many of total things are done.
func countProgress(w io.Writer, label string, total int64) progress {
	return newProgress(w, label, total, progressbar.OptionShowIts())
}

// byteProgress shows on w how many of total bytes are done.
func byteProgress(w io.Writer, label string, total int64) progress {
	return newProgress(w, label, total, progressbar.OptionShowBytes(true))
}

func newProgress(w io.Writer, label string, total int64, unit progressbar.Option) progress {
	if !isTerminal(w) || total == 0 {
		return progress{}
	}
	return progress{progressbar.NewOptions64(total, unit,
		progressbar.OptionSetWriter(w), progressbar.OptionSetDescription(label), progressbar.OptionShowCount(),
		progressbar.OptionSetWidth(20), progressbar.OptionThrottle(100*time.Millisecond),
		progressbar.OptionSetSpinnerChangeInterval(0), // any other starts a goroutine
	)}
}

func (p progress) add(n int) {
	if p.bar != nil {
		_ = p.bar.Add(n) // a bar that cannot be drawn must not stop the work
	}
}

// Write counts bytes, for [io.TeeReader].
func (p progress) Write(b []byte) (int, error) {
	p.add(len(b))
	return len(b), nil
}

// clear makes way for a line of text. More progress draws the bar again.
func (p progress) clear() {
	if p.bar != nil {
		_ = p.bar.Clear()
	}
}

func isTerminal(stream any) bool {
	file, ok := stream.(*os.File)
	return ok && term.IsTerminal(int(file.Fd()))
}
