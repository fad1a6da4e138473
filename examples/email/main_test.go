package main

import (
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/onceward/onceward"
	"github.com/onceward/onceward/store/sqlitestore"
)

// TestMain lets the test binary stand in for the program.
func TestMain(m *testing.M) {
	if os.Getenv("RUN_EMAIL_EXAMPLE") != "" {
		main()
		return
	}
	m.Run()
}

func TestOneEmailAcrossARestart(t *testing.T) {
	db := filepath.Join(t.TempDir(), "email.db")
	var output string
	for range 2 {
		cmd := exec.CommandContext(t.Context(), os.Args[0], "-db", db)
		cmd.Env = append(os.Environ(), "RUN_EMAIL_EXAMPLE=1")
		cmd.Stderr = t.Output()
		out, err := cmd.Output()
		if err != nil {
			t.Fatal(err)
		}
		output += string(out)
	}
	lines := strings.SplitAfter(output, "\n")
	if len(lines) < 2 || output != "sending \"Welcome\" to user7@example.com\n"+strings.Repeat(lines[1], 6) {
		t.Errorf("want one e-mail, and its ID six times; got\n%s", output)
	}
	if got, want := notes(t, db), []string{"user.ID=7 user.Address=user7@example.com"}; !slices.Equal(got, want) {
		t.Errorf("the keys have the notes %q, want %q", got, want)
	}
}

func notes(t *testing.T, db string) (all []string) {
	t.Helper()
	store, err := sqlitestore.Open(t.Context(), db)
	if err != nil {
		t.Fatal(err)
	}
	defer store.Close()
	g, err := onceward.New(store)
	if err != nil {
		t.Fatal(err)
	}
	for e, err := range g.List(t.Context(), onceward.Query{}) {
		if err != nil {
			t.Fatal(err)
		}
		all = append(all, e.Note)
	}
	return all
}
