package cli

import (
	"context"
	"io"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"
	"time"

	"github.com/onceward/onceward/cmd/onceward/internal/transfer"
	"github.com/onceward/onceward/consumer"
)

func TestImportReportsConflictsAndKeepsTheirRecords(t *testing.T) {
	from, to, file := newShop(t), newShop(t), filepath.Join(t.TempDir(), "keys.jsonl")
	from.post("a", "")
	from.doubt("b", "")
	from.doubt("c", "")
	to.post("c", "")
	from.says(0, []string{"export", file}, "exported: 3")
	to.says(1, []string{"import", file}, "conflict: http key c", "2 imported, 0 identical, 1 conflicting")
	if got := keysJSON[transfer.Imported](to, 1, "import", file); got[0] != (transfer.Imported{Identical: 2, Conflicting: 1}) {
		t.Errorf("a second import gave %+v", got)
	}
	to.lists("b", "--state", "in-doubt")
	to.lists("a c", "--state", "done")
}

func TestNameSelectsWhatMoves(t *testing.T) {
	from, to, file := newShop(t), newShop(t), filepath.Join(t.TempDir(), "keys.jsonl")
	from.post("a", "")
	from.begin("b")
	from.says(0, []string{"export", "--name", "http"}, `"key":"a"`, `"records":1`)
	from.says(0, []string{"export", file}, "Still running: 1")
	to.says(2, []string{"import", file, "--name", ""}, "--name is empty")
	to.keys(0, "import", file, "--name", "charge")
	to.lists("b")
}

func TestExportIsPrivateAndReplacesNoFile(t *testing.T) {
	s, file := newShop(t), filepath.Join(t.TempDir(), "keys.jsonl")
	s.keys(0, "export", file)
	before, err := os.Stat(file)
	if err != nil || (runtime.GOOS != "windows" && before.Mode().Perm() != 0o600) {
		t.Fatal(before, err)
	}
	s.post("a", "")
	s.says(1, []string{"export", file}, "exists")
	if after, err := os.Stat(file); err != nil || after.Size() != before.Size() {
		t.Error(after, err)
	}
}

func TestImportedIDsAreNotHandledAgain(t *testing.T) {
	s, file := newShop(t), filepath.Join(t.TempDir(), "ids.txt")
	handled := ""
	c, err := consumer.New(s.guard, "orders", func(id string) string { return id }, func(_ context.Context, id string) error {
		handled += id
		return nil
	})
	if err != nil || c.Handle(t.Context(), "a") != nil || os.WriteFile(file, []byte("\ufeffa\r\n\r\nb\r\nb\r\nc"), 0o600) != nil {
		t.Fatal(err)
	}
	t.Setenv("ONCEWARD_DRY_RUN", "true")
	s.says(2, []string{"import", "--ids", "--name", "orders", file}, "no dry run")
	t.Setenv("ONCEWARD_DRY_RUN", "")
	s.says(1, []string{"import", file}, "use --ids")
	s.says(2, []string{"import", "--ids", file}, "needs --name")
	s.says(0, []string{"import", "--ids", "--name", "orders", "--ttl", "1h", file}, "2 imported, 2 identical, 0 conflicting")
	for _, id := range []string{"a", "b", "c", "d"} {
		if err := c.Handle(t.Context(), id); err != nil {
			t.Error(err)
		}
	}
	if e, _ := s.guard.Get(t.Context(), "orders", "c"); handled != "ad" || e.ExpiresIn <= 0 {
		t.Errorf("handled %q, and c expires in %v", handled, e.ExpiresIn)
	}
}

func TestAStopIsHeardWhileTheInputIsIdle(t *testing.T) {
	s := newShop(t)
	for _, args := range [][]string{
		{"import"}, {"import", "--ids", "--name", "orders"}, {"resolve", "k", "--happened", "--status", "200", "--body-file", "-"},
	} {
		ctx, stop := context.WithCancel(t.Context())
		stdin, feed := io.Pipe()
		exit := make(chan int, 1)
		go func() {
			exit <- Run(ctx, append([]string{"keys", "--store", s.url}, args...), stdin, io.Discard, io.Discard)
		}()
		if _, err := io.Copy(feed, strings.NewReader("half-a-li")); err != nil {
			t.Fatal(err)
		}
		stop()
		select {
		case code := <-exit:
			if code != 1 {
				t.Errorf("%q exited with %d, want 1", args, code)
			}
		case <-time.After(20 * time.Second):
			t.Errorf("%q goes on", args)
		}
		feed.Close()
	}
	s.lists("")
}
