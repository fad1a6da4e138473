package cli

import (
	"context"
	"encoding/base64"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"
	"unicode/utf8"

	"github.com/onceward/onceward/journal"
)

func TestJournalListShowsUnfinishedEvents(t *testing.T) {
	o := newEventFolder(t, "done", "pending", "a")
	o.freeze()
	stdout, stderr := o.run(0, []string{"list"})
	table := regexp.MustCompile(`^ID +STATE +AGE +ATTEMPTS +SIZE +REASON
pending +pending +\w+ +1 +17 B +-
a +failed +\w+ +1 +11 B +refused a
$`)
	if !table.MatchString(stdout) || stderr != "" {
		t.Errorf("got\n%s%s", stdout, stderr)
	}
	o.lists("a:failed:1", "--state", "failed")
	o.lists("pending:pending:1", "--state", "pending")

	v := o.json(0, "list")[1]
	posted, err := time.Parse(time.RFC3339, fmt.Sprint(v["posted"]))
	if _, aged := v["age_seconds"].(float64); err != nil || time.Since(posted) > time.Hour || !aged || v["size"] != 11.0 || v["reason"] != "refused a" {
		t.Errorf("got %v", v)
	}
}

func TestJournalPayloadsAreShownOnlyOnRequest(t *testing.T) {
	t.Setenv("ONCEWARD_DATA", "true")
	o := newEventFolder(t, "a")
	for _, args := range []string{"list", "list --json", "verify", "retry --all --dry-run", "discard a --dry-run --json"} {
		if stdout, stderr := o.run(0, strings.Fields(args)); strings.Contains(stdout+stderr, "secret") {
			t.Errorf("%s shows a payload:\n%s%s", args, stdout, stderr)
		}
	}
	o.run(0, []string{"list", "--data"}, "DATA\n", "secret of a\n")
	if v := o.json(0, "list", "--data")[0]; v["data"] != "secret of a" || v["data_base64"] != nil {
		t.Errorf("got %v", v)
	}
}

func TestJournalTextStaysTextInATerminal(t *testing.T) {
	const id = "a\x1b[2J\u009b\u202e\t\n\xff"
	o := newEventFolder(t, id)
	check := func(code int, args ...string) {
		t.Helper()
		stdout, stderr := o.run(code, args)
		if text := stdout + stderr; !utf8.ValidString(text) || strings.ContainsFunc(text, func(r rune) bool { return r != '\n' && !strconv.IsPrint(r) }) {
			t.Errorf("%q prints %q", args, text)
		}
	}
	check(0, "list", "--data")
	check(0, "list", "--data", "--json")
	check(0, "retry", id, "--dry-run")
	check(1, "retry", id+"?")
	exact := base64.StdEncoding.EncodeToString
	if v := o.json(0, "list", "--data")[0]; v["id_base64"] != exact([]byte(id)) || v["data_base64"] != exact([]byte("secret of "+id)) {
		t.Errorf("got %q", v)
	}
	o.dir = filepath.Join(o.dir, "lock", "\x1b[2J")
	check(1, "verify")
}

func TestJournalVerifyCountsAWholeJournal(t *testing.T) {
	o := newEventFolder(t, "done", "pending", "a", "b")
	o.freeze()
	o.run(0, []string{"verify"}, "Files:   1 (", "Pending: 1 (the oldest is ", "Failed:  2\n", "Damage:  none\n")
	v := o.json(0, "verify")[0]
	if got := fmt.Sprint(v["files"], v["pending"], v["failed"], v["damage"]); got != "1 1 2 []" || v["disk_bytes"].(float64) <= v["bytes"].(float64) {
		t.Errorf("got %v", v)
	}
}

func TestJournalDamageFailsVerifyAndWarnsInList(t *testing.T) {
	o := newEventFolder(t, "a", "b", "c", "d")
	file, first := o.damage("a")
	_, second := o.damage("d")
	o.freeze()
	damage := o.json(1, "verify")[0]["damage"].([]any)
	if len(damage) != 2 {
		t.Fatalf("got %v, want two stretches", damage)
	}
	for i, at := range []int{first, second} {
		d := damage[i].(jsonObject)
		offset, length := int(d["offset"].(float64)), int(d["length"].(float64))
		if d["file"] != file || at < offset || at >= offset+length {
			t.Errorf("got %v, want it to cover byte %d of %s", d, at, file)
		}
		where := fmt.Sprintf("%d bytes at offset %d of %s", length, offset, file)
		o.run(1, []string{"verify"}, "Damage:  "+where, "is damaged")
		o.run(0, []string{"list"}, "Warning: "+where)
	}
	o.lists("b:failed:1 c:failed:1")
}

func TestJournalIsReadBesideABusyWriter(t *testing.T) {
	o := newEventFolder(t, "a")
	first, err := filepath.Glob(filepath.Join(o.dir, "*.log"))
	if err != nil {
		t.Fatal(err)
	}
	j := o.writer(journal.SegmentSize(16 << 10))
	ctx, stop := context.WithTimeout(t.Context(), time.Minute)
	var posting sync.WaitGroup
	defer posting.Wait()
	defer stop()
	posting.Go(func() {
		for range 20_000 {
			if _, err := j.Post(ctx, make([]byte, 500), journal.ID("done")); err != nil {
				return
			}
		}
	})
	// It reads until the failed event has been moved, and its first file deleted.
	for moved := false; !moved; {
		if ctx.Err() != nil {
			t.Fatal("the writer did not compact its files")
		}
		_, err := os.Stat(first[0])
		moved = err != nil
		o.run(0, []string{"verify"}, "Damage:  none")
		o.run(0, []string{"list"}, "\na ")
	}
}

func TestJournalFolderMustExistAndIsNeverCreated(t *testing.T) {
	parent := &eventFolder{t, t.TempDir()}
	file := filepath.Join(parent.dir, "notes.txt")
	if err := os.WriteFile(file, []byte("notes"), 0o600); err != nil {
		t.Fatal(err)
	}
	parent.freeze()
	for _, command := range []string{"list", "verify", "retry --all", "discard --all"} {
		args := strings.Fields(command)
		(&eventFolder{t, filepath.Join(parent.dir, "missing")}).run(1, args, "the folder does not exist")
		(&eventFolder{t, file}).run(1, args, "it is a file")
		(&eventFolder{t, ""}).run(2, args, "its name is empty")
		(&eventFolder{t, "s3://bucket/events"}).run(2, args, "cannot be on s3://")
		(&eventFolder{t, "hdfs:///events"}).run(2, args, "has no host", "hdfs://[USER@]HOST:PORT/PATH")
		parent.run(0, args, "has no journal files")
	}
}
