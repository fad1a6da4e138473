package install

import (
	"os"
	"os/exec"
	"runtime"
	"strings"
	"testing"
)

// Of the contrib modules, onceamqp has the least to fetch and compile.
func TestAContribModule(t *testing.T) {
	if runtime.GOOS == "windows" {
		t.Skip("scripts/release needs bash")
	}
	const (
		folder = "contrib/onceamqp"
		tag    = folder + "/" + version
	)
	url := publish(t)
	// The shells have no network, and a build does not fetch all that tidy reads.
	if out, err := exec.CommandContext(t.Context(), "go", "-C", "../../"+folder, "mod", "tidy", "-diff").CombinedOutput(); err != nil {
		t.Fatalf("go mod tidy: %v\n%s", err, out)
	}

	clone := newShell(t)
	clone.run("git", "clone", "--quiet", url, ".")
	state := func() string {
		return clone.run("git", "status", "--porcelain=v2", "--branch") + clone.run("git", "worktree", "list")
	}
	before := state()
	clone.run("scripts/release", "--contrib", version, "onceamqp")
	if pushed := clone.run("git", "ls-remote", "origin", tag); pushed != "" {
		t.Errorf("it pushed %s", pushed)
	}
	for _, refused := range []struct{ args, want string }{
		{"", "needs a version"},
		{"v2.0.0", "needs a version of v0 or v1"},
		{"v1.9.9", "there is no tag v1.9.9"},
		{version + " oncegin internal", "has no module contrib/internal"},
		{version, "the tag " + tag + " exists"},
	} {
		out, err := clone.command("scripts/release", strings.Fields("--contrib "+refused.args)...).CombinedOutput()
		if err == nil || !strings.Contains(string(out), refused.want) {
			t.Errorf("--contrib %s: got %v and %q, want %q", refused.args, err, out, refused.want)
		}
	}
	if tags := clone.run("git", "tag"); tags != tag+"\n"+version {
		t.Errorf("the tags are:\n%s", tags)
	}
	if after := state(); after != before {
		t.Errorf("the clone was\n%s\nand is now\n%s", before, after)
	}
	clone.run("git", "push", "--quiet", "origin", tag)

	user := newShell(t).fetchingFrom(url)
	if err := os.CopyFS(user.dir, os.DirFS("testdata/subscriber")); err != nil {
		t.Fatal(err)
	}
	user.run("go", "mod", "init", "subscriber")
	user.run("go", "get", module+"/"+folder+"@"+version)
	user.run("go", "mod", "tidy")
	if out := user.run("go", "run", "."); out != "a\nb" {
		t.Errorf("the messages a, b and a printed %q", out)
	}

	// A user's build ignores the module's own replace lines and go.sum, so look at those apart.
	user.dir = user.run("go", "list", "-m", "-f", "{{.Dir}}", module+"/"+folder)
	if got := user.run("go", "list", "-m", module); got != module+" "+version {
		t.Errorf("it builds with %s", got)
	}
	user.run("go", "mod", "tidy", "-diff")
}
