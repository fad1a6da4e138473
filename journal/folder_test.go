//go:build unix

package journal_test

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/onceward/onceward/journal"
)

func TestALostFolderRefusesPostsAndItsEventsStillArrive(t *testing.T) {
	for how, lose := range map[string]func(t *testing.T, dir string) error{
		"deleted": func(_ *testing.T, dir string) error { return os.RemoveAll(dir) },
		"moved":   func(_ *testing.T, dir string) error { return os.Rename(dir, dir+".old") },
		"replaced by a copy": func(_ *testing.T, dir string) error {
			return errors.Join(os.Rename(dir, dir+".old"), os.CopyFS(dir, os.DirFS(dir+".old")))
		},
		"emptied": func(t *testing.T, dir string) error {
			return errors.Join(os.Remove(segments(t, dir)[0]), os.Remove(segments(t, dir)[0]))
		},
		"an older file deleted": func(t *testing.T, dir string) error { return os.Remove(segments(t, dir)[0]) },
	} {
		t.Run(how, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				dir, g, log := filepath.Join(t.TempDir(), "j"), down(), new(logbook)
				leave(t, dir, "a")
				j := open(t, dir, g, log.option())
				post(t, j, "b")
				must(t, errors.Join(j.Ready(t.Context()), lose(t, dir)))
				left := len(segments(t, dir))

				time.Sleep(1100 * time.Millisecond)
				if err := j.Ready(t.Context()); !errors.Is(err, journal.ErrFolderLost) || strings.Count(log.String(), "level=ERROR") != 1 {
					t.Errorf("Ready gave %v, and the log has:\n%s", err, log)
				}
				if _, err := j.Post(t.Context(), "refused"); !errors.Is(err, journal.ErrFolderLost) {
					t.Errorf("Post gave %v", err)
				}
				g.answers(nil)
				must(t, j.Drain(t.Context()))
				g.wantOnce(t, "a", "b")
				if err := j.Close(); !errors.Is(err, journal.ErrFolderLost) || len(segments(t, dir)) != left {
					t.Errorf("Close gave %v, and left %v", err, segments(t, dir))
				}
			})
		})
	}
}

func TestNoPostIsAcknowledgedIntoADeletedFile(t *testing.T) {
	dir := t.TempDir()
	j := open(t, dir, up(), journal.Paused())
	post(t, j, "a")
	must(t, os.Remove(segments(t, dir)[0]))
	if _, err := j.Post(t.Context(), "b"); !errors.Is(err, journal.ErrFolderLost) {
		t.Errorf("got %v", err)
	}
}
