package cli

import (
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"

	"github.com/onceward/onceward/journal"
)

func TestJournalRetryAndDiscardTouchOnlyTheirEvents(t *testing.T) {
	o := newEventFolder(t, "pending", "a", "done", "b", "c", "d")
	untouched := func() (views []jsonObject) {
		for _, v := range o.json(0, "list", "--data") {
			delete(v, "age_seconds")
			if v["id"] == "pending" || v["id"] == "d" {
				views = append(views, v)
			}
		}
		return views
	}
	before := untouched()

	if stdout, _ := o.run(0, []string{"retry", "a", "a"}, "a: requeued (", "refused a"); strings.Count(stdout, "\n") != 1 {
		t.Errorf("an id given twice is reported as\n%s", stdout)
	}
	if got := o.json(0, "discard", "c", "b"); len(got) != 2 || got[0]["id"] != "b" || got[0]["outcome"] != "discarded" || got[0]["dry_run"] != nil {
		t.Errorf("got %v", got)
	}
	o.lists("pending:pending:1 a:pending:0 d:failed:1")
	if after := untouched(); !reflect.DeepEqual(before, after) {
		t.Errorf("the other events were %v, and are %v", before, after)
	}
}

func TestJournalAllMeansTheFailedEvents(t *testing.T) {
	for command, want := range map[string]string{"retry": "a:pending:0 pending:pending:1 b:pending:0", "discard": "pending:pending:1"} {
		o := newEventFolder(t, "a", "pending", "b")
		o.run(0, []string{command, "--all"}, "a: ", "b: ")
		o.lists(want)
		o.freeze()
		o.run(0, []string{command, "--all"}, "No events have failed.")
		if got := o.json(0, command, "--all"); len(got) != 0 {
			t.Errorf("got %v", got)
		}
	}
}

func TestJournalEventsThatShareAnIDGoTogether(t *testing.T) {
	o := newEventFolder(t, "a", "b", "a")
	if got := o.json(0, "discard", "a"); len(got) != 2 {
		t.Errorf("got %v, want both", got)
	}
	o.lists("b:failed:1")
}

func TestJournalIDIsTakenAsListed(t *testing.T) {
	o := newEventFolder(t, "a", "b\x00", "c\x00", `"c\x00"`)
	o.run(1, []string{"discard", `"a"`}, "no failed event")
	o.run(0, []string{"discard", `"b\x00"`, `"c\x00"`})
	o.lists("a:failed:1 c\x00:failed:1")
}

func TestJournalRefusalsAndDryRunsWriteNothing(t *testing.T) {
	for _, name := range []string{"ALL", "TAKE_OVER"} {
		t.Setenv("ONCEWARD_"+name, "true")
	}
	t.Setenv("ONCEWARD_STATE", "failed")
	o := newEventFolder(t, "a", "pending")
	o.freeze()
	o.lists("a:failed:1 pending:pending:1")
	o.run(2, []string{"list", "--state", "done"}, "want one of pending, failed")
	o.run(2, []string{"verify", "other"}, "give one folder")
	for _, command := range []string{"retry", "discard"} {
		o.run(1, []string{command, "a", "typo", "pending"}, "has the id typo", "has the id pending", "nothing was changed")
		o.run(2, []string{command}, "either ids or --all")
		o.run(2, []string{command, "a", "--all"}, "either ids or --all")
		o.run(2, []string{command, ""}, "an id is empty")
		o.run(2, []string{command, "a", "--take-over"}, "only for HDFS")
		o.run(0, []string{command, "--all", "--dry-run"}, "a: would be ")
		if got := o.json(0, command, "a", "--dry-run"); len(got) != 1 || got[0]["dry_run"] != true {
			t.Errorf("got %v", got)
		}
	}
}

func TestJournalChangeWaitsForTheWriterToStop(t *testing.T) {
	o := newEventFolder(t, "a")
	j := o.writer()
	for _, command := range []string{"retry", "discard"} {
		if stdout, _ := o.run(1, []string{command, "a"}, "a writer has "+o.dir, "stop it"); stdout != "" {
			t.Errorf("%s reports %q", command, stdout)
		}
	}
	o.post(j, "b")
	if err := j.Close(); err != nil {
		t.Fatal(err)
	}
	o.run(0, []string{"retry", "a"})
	o.lists("a:pending:0 b:failed:1")
	if stats := o.writer(journal.Paused()).Stats(); stats.Pending != 1 || stats.Failed != 1 {
		t.Errorf("the next writer finds %+v", stats)
	}
}

func TestJournalChangeKeepsDamagedBytes(t *testing.T) {
	o := newEventFolder(t, "a", "b")
	o.damage("a")
	o.run(0, []string{"discard", "--all"}, "b: discarded", "They are kept in ")
	for name, data := range o.files() {
		if strings.HasSuffix(name, ".damaged") && strings.Contains(data, "Secret of a") {
			return
		}
	}
	t.Error("the damaged event is gone")
}

func TestJournalOfAnotherUserIsNotChangedByRoot(t *testing.T) {
	if os.Geteuid() != 0 {
		t.Skip("only root can give a file away")
	}
	o := newEventFolder(t, "a")
	for name := range o.files() {
		if err := os.Chown(filepath.Join(o.dir, name), 1234, 1234); err != nil {
			t.Skip(err)
		}
	}
	o.freeze()
	o.lists("a:failed:1")
	o.run(1, []string{"retry", "a"}, "belongs to user 1234", "sudo -u '#1234'")
}
