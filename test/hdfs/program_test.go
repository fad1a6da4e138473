package hdfs_test

import (
	"context"
	"errors"
	"log/slog"
	"strings"
	"testing"

	"github.com/onceward/onceward"
	"github.com/onceward/onceward/journal"
	"github.com/onceward/onceward/test/harness"
)

func testProgram(t *testing.T, c cluster) {
	refuse := func(context.Context, string) error { return onceward.Permanent(errors.New("refused")) }
	j, err := journal.Open(t.Context(), c.dir, refuse, journal.FS(c.fs(t)), journal.Logger(slog.New(slog.DiscardHandler)))
	must(t, err)
	defer j.Close()
	for _, id := range []string{"retried", "discarded"} {
		_, err := j.Post(t.Context(), id, journal.ID(id))
		must(t, err)
	}
	run := func(code int, command string, args ...string) string {
		t.Helper()
		r := harness.Run(t, t.TempDir(), append([]string{"journal", command, c.URL + c.dir}, args...)...)
		if r.Code != code {
			t.Fatalf("%s %q: got %+v, want the exit code %d", command, args, r, code)
		}
		return r.Stdout + r.Stderr
	}

	harness.Eventually(t, "the failures to be listed", func() bool {
		out := run(0, "list", "--state", "failed")
		return strings.Contains(out, "retried") && strings.Contains(out, "discarded")
	})
	run(0, "verify")
	if out := run(1, "retry", "retried"); !strings.Contains(out, "--take-over") {
		t.Fatalf("beside a writer, retry says %q", out)
	}
	run(0, "retry", "retried", "--take-over")
	_, err = j.Post(t.Context(), "late")
	wantError(t, "the old writer's post", err, journal.ErrLocked)
	run(0, "discard", "discarded")

	var to target
	successor := c.open(t, c.fs(t), &to)
	same(t, "events", to.drain(t, successor), []string{"retried"})
	if failed := successor.Stats().Failed; failed != 0 {
		t.Fatalf("%d events are still failed", failed)
	}
}
