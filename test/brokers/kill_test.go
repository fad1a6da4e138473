package brokers_test

import (
	"database/sql"
	"os"
	"os/exec"
	"strconv"
	"syscall"
	"testing"
	"time"

	"github.com/onceward/onceward/internal/testserver"
)

const messages, kills = 10_000, 8

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func await(t *testing.T, what string, done func() bool) {
	t.Helper()
	for deadline := time.Now().Add(patience); !done(); time.Sleep(50 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("waited %v for %s", patience, what)
		}
	}
}

func TestKilledConsumersLoseNothing(t *testing.T) {
	var ids []string
	for i := range messages {
		// A third come twice: at once, so that the copies race, or much later.
		ids = append(ids, strconv.Itoa(i))
		if i%6 == 0 {
			ids = append(ids, strconv.Itoa(i))
		}
	}
	for i := 3; i < messages; i += 6 {
		ids = append(ids, strconv.Itoa(i))
	}
	for name, b := range brokers {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			url, dsn := b.start(t).URL, testserver.Postgres(t, "fsync=off").DSN
			db, err := sql.Open("pgx", dsn)
			must(t, err)
			t.Cleanup(func() { db.Close() })
			_, err = db.ExecContext(t.Context(), "CREATE TABLE ledger (queue text, id text)")
			must(t, err)
			for _, queue := range []string{"plain", "tx"} {
				t.Run(queue, func(t *testing.T) {
					runAndKill(t, db, queue, b.fill(t, url, queue, ids), name, url, queue, dsn)
				})
			}
		})
	}
}

func runAndKill(t *testing.T, db *sql.DB, queue string, left func() int, args ...string) {
	var rows, distinct int
	entered := func() int {
		must(t, db.QueryRowContext(t.Context(), "SELECT count(*), count(DISTINCT id) FROM ledger WHERE queue = $1", queue).Scan(&rows, &distinct))
		return distinct
	}
	children := [2]*exec.Cmd{start(t, args), start(t, args)}
	for i := range kills {
		await(t, "progress", func() bool { return entered() >= (i+1)*messages/(kills+2) })
		must(t, children[i%2].Process.Kill())
		_ = children[i%2].Wait()
		if children[i%2].ProcessState.ExitCode() > 1 {
			t.Fatal("a consumer had failed")
		}
		children[i%2] = start(t, args)
	}
	await(t, "every message", func() bool { return left() == 0 && entered() == messages })
	for _, child := range children {
		must(t, child.Process.Signal(syscall.SIGTERM))
	}
	for _, child := range children {
		must(t, child.Wait())
	}
	entered()
	t.Logf("%d messages were applied %d times, through %d kills", distinct, rows, kills)
	if repeats := rows - distinct; repeats > kills*workers || (inTx(queue) && repeats > 0) {
		t.Errorf("%d repeats", repeats)
	}
}

func start(t *testing.T, args []string) *exec.Cmd {
	t.Helper()
	self, err := os.Executable()
	must(t, err)
	cmd := exec.CommandContext(t.Context(), self, args...)
	cmd.Env = append(os.Environ(), childVariable+"=1", "GORACE=atexit_sleep_ms=0 halt_on_error=1")
	cmd.Stderr = t.Output()
	must(t, cmd.Start())
	t.Cleanup(func() { _ = cmd.Wait() })
	return cmd
}
