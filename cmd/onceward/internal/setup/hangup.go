package setup

import (
	"log/slog"
	"os"
	"os/signal"
	"sync"
	"syscall"
)

// surviveHangups logs each SIGHUP until stop is called. Left alone, the signal
// ends the process with no drain, and puts every running request in doubt.
func surviveHangups(log *slog.Logger) (stop func()) {
	hangups := make(chan os.Signal, 1)
	signal.Notify(hangups, syscall.SIGHUP)
	var watcher sync.WaitGroup
	watcher.Go(func() {
		for range hangups {
			log.Warn("ignoring SIGHUP: settings are read only at the start, and SIGTERM stops the proxy")
		}
	})
	return func() {
		signal.Stop(hangups)
		close(hangups)
		watcher.Wait()
	}
}
