package main

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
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
}
