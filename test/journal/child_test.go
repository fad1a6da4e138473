// These tests run a journal in processes that really die.
package journal_test

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"testing"
	"time"

	"github.com/onceward/onceward/journal"
)

// patience bounds the life of a child, and each wait of its parent.
const patience = time.Minute

// A child's exit codes are above 1, which is what a kill gives on Windows.
const exitPoisoned, exitBroken = 3, 4

const roleVariable = "JOURNAL_TEST_ROLE"

// roles are what the test binary can be in place of the tests.
var roles = map[string]func(ctx context.Context, args []string) error{"load": postUnderLoad, "poison": drainWithPoison}

func TestMain(m *testing.M) {
	role, ok := roles[os.Getenv(roleVariable)]
	if !ok {
		os.Exit(m.Run())
	}
	ctx, cancel := context.WithTimeout(context.Background(), patience)
	err := role(ctx, os.Args[1:])
	cancel()
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(exitBroken)
	}
}

func child(t *testing.T, role string, args ...string) *exec.Cmd {
	t.Helper()
	self, err := os.Executable()
	if err != nil {
		t.Fatal(err)
	}
	cmd := exec.CommandContext(t.Context(), self, args...)
	cmd.Env = append(os.Environ(), roleVariable+"="+role, "GORACE=atexit_sleep_ms=0 halt_on_error=1")
	cmd.Stderr = t.Output()
	return cmd
}

// unfinished returns what a journal holds, which must be undamaged.
func unfinished(t *testing.T, dir string) (entries []journal.Entry) {
	t.Helper()
	snapshot, err := journal.Inspect(t.Context(), dir, journal.OnDamage(func(d journal.Damage) { t.Errorf("damage: %+v", d) }))
	if err != nil {
		t.Fatal(err)
	}
	defer snapshot.Close()
	for e, err := range snapshot.List(t.Context()) {
		if err != nil {
			t.Fatal(err)
		}
		entries = append(entries, e)
	}
	return entries
}
