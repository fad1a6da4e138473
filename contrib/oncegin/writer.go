package oncegin

import (
	"bufio"
	"net"
	"net/http"
)

const unwritten = -1

// A writer is the gin.ResponseWriter of a guarded request. Like Gin's own, it
// lets the status change until the body begins.
type writer struct {
	http.ResponseWriter
	status int
	chosen bool // the handler set the status
	size   int
}

func (w *writer) WriteHeader(status int) {
	if status > 0 && !w.Written() {
		w.status, w.chosen = status, true
	}
}

func (w *writer) WriteHeaderNow() {
	if !w.Written() {
		w.size = 0
		w.ResponseWriter.WriteHeader(w.status)
	}
}

func (w *writer) Write(p []byte) (int, error) {
	w.WriteHeaderNow()
	n, err := w.ResponseWriter.Write(p)
	w.size += n
	return n, err
}

func (w *writer) Flush() {
	w.WriteHeaderNow()
	w.ResponseWriter.(http.Flusher).Flush()
}

// CloseNotify never fires: the work outlives its client, so that a retry gets
// the whole response.
func (*writer) CloseNotify() <-chan bool { return nil }

func (*writer) Hijack() (net.Conn, *bufio.ReadWriter, error) { return nil, nil, http.ErrNotSupported }

func (w *writer) WriteString(s string) (int, error) { return w.Write([]byte(s)) }
func (w *writer) Status() int                       { return w.status }
func (w *writer) Size() int                         { return w.size }
func (w *writer) Written() bool                     { return w.size != unwritten }
func (w *writer) Unwrap() http.ResponseWriter       { return w.ResponseWriter }
func (*writer) Pusher() http.Pusher                 { return nil }
