package setup

import (
	"bytes"
	"context"
	"os"
	"os/signal"
	"slices"
	"sync"
	"syscall"

	"github.com/spf13/pflag"
)

// catchHangups keeps SIGHUP from ending the process with no drain, which would put every running request in doubt.
func catchHangups() (hangups <-chan os.Signal, release func()) {
	caught := make(chan os.Signal, 1)
	signal.Notify(caught, syscall.SIGHUP)
	return caught, func() { signal.Stop(caught) }
}

// keepReloading reloads at each SIGHUP, until stop is called. Once ctx has ended, it only logs them.
func (s *server) keepReloading(ctx context.Context) (stop func()) {
	stopped := make(chan struct{})
	var watcher sync.WaitGroup
	watcher.Go(func() {
		for {
			select {
			case <-stopped:
				return
			case <-s.hangups:
			}
			if ctx.Err() != nil {
				s.log.WarnContext(ctx, "ignoring SIGHUP: the proxy is stopping")
			} else if err := s.reload(ctx); err != nil {
				s.log.ErrorContext(ctx, "SIGHUP: the new settings are refused, and the old ones stay", "error", err)
			} else {
				s.log.InfoContext(ctx, "SIGHUP: the settings are reloaded", "routes", len(s.current.Load().routes))
			}
		}
	})
	return func() {
		close(stopped)
		watcher.Wait()
	}
}

// reload puts a new generation in service, or returns an error and changes nothing.
// Requests that are running finish with the old one.
func (s *server) reload(ctx context.Context) error {
	old := s.current.Load()
	p, err := s.source.load()
	if err != nil {
		return err
	}
	// The trial has the settings that wait for a restart too, so that the restart will not fail.
	_, keys, err := try(p, s.log)
	if err != nil {
		return err
	}
	waiting := p.keepProcessOf(old.settings)
	gen, err := newGeneration(p, old.guard, old)
	if err != nil {
		return err
	}
	if err := s.prepareQueues(ctx, gen); err != nil {
		gen.release(old)
		return err
	}
	s.current.Store(gen)
	old.stop()
	old.release(gen)
	gen.start(ctx)

	if !slices.EqualFunc(keys, s.keys, bytes.Equal) {
		s.log.WarnContext(ctx, "the encryption keys have changed, and need a restart")
	}
	if len(waiting) > 0 {
		s.log.WarnContext(ctx, "some settings have changed that need a restart", "settings", waiting)
	}
	return nil
}

// keepProcessOf gives p the process-wide settings that are in force, and names those that it had
// otherwise. A file that is read at each reload can be replaced by another, but not added or dropped.
func (p *Proxy) keepProcessOf(running *Proxy) (waiting []string) {
	_, ofRoutes := newRoute(&p.Top)
	moved := map[pflag.Value]string{}
	p.flags.VisitAll(func(flag *pflag.Flag) {
		before, now := running.flags.Lookup(flag.Name).Value.String(), flag.Value.String()
		switch {
		case before == now || ofRoutes.Lookup(flag.Name) != nil:
		case flag.Annotations[reloadedAnnotation] != nil && before != "" && now != "":
			moved[flag.Value] = now
		default:
			waiting = append(waiting, flag.Name)
		}
	})
	p.Process = running.Process
	for value, path := range moved {
		_ = value.Set(path) // it takes any text
	}
	return waiting
}
