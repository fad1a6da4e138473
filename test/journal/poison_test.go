package journal_test

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/onceward/onceward/journal"
)

const poison = "poison"

// drainWithPoison takes the folder, and prints each event that it delivers. The
// others are slower than the poison, so any that runs beside it dies with it.
func drainWithPoison(ctx context.Context, args []string) error {
	j, err := journal.Open(ctx, args[0], func(_ context.Context, event string) error {
		if event == poison {
			time.Sleep(50 * time.Millisecond)
			os.Exit(exitPoisoned)
		}
		time.Sleep(200 * time.Millisecond)
		fmt.Println(event)
		return nil
	}, journal.Logger(nil))
	if err != nil {
		return err
	}
	return errors.Join(j.Drain(ctx), j.Close())
}

func TestEventThatKillsTheProcessIsParkedAtTheFifthStart(t *testing.T) {
	dir, events := t.TempDir(), []string{"first", "second", poison, "fourth", "fifth"}
	j, err := journal.Open(t.Context(), dir, func(context.Context, string) error { return nil }, journal.Paused())
	if err != nil {
		t.Fatal(err)
	}
	for _, event := range events {
		_, postErr := j.Post(t.Context(), event, journal.ID(event))
		err = errors.Join(err, postErr)
	}
	if err := errors.Join(err, j.Close()); err != nil {
		t.Fatal(err)
	}

	// The sixth start shows that it stays parked.
	var done []string
	for i, want := range []int{exitPoisoned, exitPoisoned, exitPoisoned, exitPoisoned, 0, 0} {
		cmd := child(t, "poison", dir)
		out, err := cmd.Output()
		if got := cmd.ProcessState.ExitCode(); got != want {
			t.Fatalf("start %d exited with %d, want %d: %v", i+1, got, want, err)
		}
		done = append(done, strings.Fields(string(out))...)
	}

	for _, event := range events {
		if event != poison && !slices.Contains(done, event) {
			t.Errorf("%q was not delivered", event)
		}
	}
	left := unfinished(t, dir)
	if len(left) != 1 || left[0].ID != poison || left[0].State != journal.StateFailed || !strings.Contains(left[0].Reason, "the process died") {
		t.Errorf("the journal holds %+v, want only the poison, failed", left)
	}
}
