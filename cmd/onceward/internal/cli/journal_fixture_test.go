package cli

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/onceward/onceward"
	"github.com/onceward/onceward/journal"
)

// An eventFolder is a journal's folder, for the journal commands to work on.
type eventFolder struct {
	t   *testing.T
	dir string
}

// newEventFolder has an event for each id, posted as by [eventFolder.post], and no writer.
func newEventFolder(t *testing.T, ids ...string) *eventFolder {
	t.Helper()
	o := &eventFolder{t, t.TempDir()}
	j := o.writer()
	for _, id := range ids {
		o.post(j, id)
	}
	if err := j.Close(); err != nil {
		t.Fatal(err)
	}
	return o
}

func (o *eventFolder) writer(opts ...journal.Option) *journal.Journal[[]byte] {
	o.t.Helper()
	j, err := journal.Open(o.t.Context(), o.dir, func(ctx context.Context, _ []byte) error {
		switch id := journal.AttemptFrom(ctx).ID; {
		case strings.HasPrefix(id, "done"):
			return nil
		case strings.HasPrefix(id, "pending"):
			return errors.New("the target is down")
		default:
			return onceward.Permanent(errors.New("refused " + id))
		}
	}, append(opts, journal.Backoff(time.Hour, time.Hour), journal.Logger(nil))...)
	if err != nil {
		o.t.Fatal(err)
	}
	o.t.Cleanup(func() { j.Close() })
	return j
}

// post posts an event that fails, unless its id starts with "done" or "pending".
func (o *eventFolder) post(j *journal.Journal[[]byte], id string) {
	o.t.Helper()
	if _, err := j.Post(o.t.Context(), []byte("secret of "+id), journal.ID(id)); err != nil {
		o.t.Fatal(err)
	}
}

// run runs a command on the folder, which must exit with code and say each word.
func (o *eventFolder) run(code int, args []string, words ...string) (stdout, stderr string) {
	o.t.Helper()
	var out, errs strings.Builder
	if got := Run(o.t.Context(), append([]string{"journal", args[0], o.dir}, args[1:]...), nil, &out, &errs); got != code {
		o.t.Fatalf("%q exited with %d, want %d\n%s%s", args, got, code, &out, &errs)
	}
	for _, word := range words {
		if !strings.Contains(out.String()+errs.String(), word) {
			o.t.Errorf("%q does not say %q:\n%s%s", args, word, &out, &errs)
		}
	}
	return out.String(), errs.String()
}

// A jsonObject keeps the tests to the names that scripts see.
type jsonObject = map[string]any

func (o *eventFolder) json(code int, args ...string) (values []jsonObject) {
	o.t.Helper()
	stdout, _ := o.run(code, append(args, "--json"))
	if err := json.Unmarshal([]byte(stdout), &values); err != nil {
		o.t.Fatalf("%v in %s", err, stdout)
	}
	return values
}

// lists checks the id, state and attempts of each event that list finds.
func (o *eventFolder) lists(want string, flags ...string) {
	o.t.Helper()
	var found []string
	for _, v := range o.json(0, append([]string{"list"}, flags...)...) {
		found = append(found, fmt.Sprintf("%s:%s:%v", v["id"], v["state"], v["attempts"]))
	}
	if got := strings.Join(found, " "); got != want {
		o.t.Errorf("list %q found %q, want %q", flags, got, want)
	}
}

func (o *eventFolder) files() map[string]string {
	o.t.Helper()
	files := map[string]string{}
	entries, err := os.ReadDir(o.dir)
	for _, entry := range entries {
		data, readErr := os.ReadFile(filepath.Join(o.dir, entry.Name()))
		files[entry.Name()], err = string(data), errors.Join(err, readErr)
	}
	if err != nil {
		o.t.Fatal(err)
	}
	return files
}

// freeze fails the test if, by its end, any byte in the folder has changed.
func (o *eventFolder) freeze() {
	before := o.files()
	o.t.Cleanup(func() {
		if !maps.Equal(before, o.files()) {
			o.t.Error("the folder has changed")
		}
	})
}

// damage changes a byte of an event's payload, and returns where that is.
func (o *eventFolder) damage(id string) (file string, offset int) {
	o.t.Helper()
	for file, data := range o.files() {
		if offset := strings.Index(data, "secret of "+id); offset >= 0 {
			if err := os.WriteFile(filepath.Join(o.dir, file), []byte(data[:offset]+"S"+data[offset+1:]), 0o600); err != nil {
				o.t.Fatal(err)
			}
			return file, offset
		}
	}
	o.t.Fatalf("no file has %s", id)
	return "", 0
}
