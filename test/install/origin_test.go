package install

import (
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

const (
	module  = "github.com/onceward/onceward"
	version = "v1.2.3"
)

// A shell runs commands in a folder, with variables of its own.
type shell struct {
	t   *testing.T
	dir string
	env []string
}

// newShell starts in an empty folder. Git has none of the developer's settings
// there, and neither git nor go can reach the network.
func newShell(t *testing.T) shell {
	if testing.Short() {
		t.Skip("needs git, and compiles the project again")
	}
	env := slices.DeleteFunc(os.Environ(), func(v string) bool {
		return strings.HasPrefix(v, "GIT_") || strings.HasPrefix(v, "ONCEWARD_")
	})
	return shell{t, t.TempDir(), env}.with("GOWORK=off", "GOPROXY=off",
		"GIT_CONFIG_GLOBAL="+os.DevNull, "GIT_CONFIG_NOSYSTEM=1", "GIT_ALLOW_PROTOCOL=file",
		"GIT_AUTHOR_NAME=test", "GIT_AUTHOR_EMAIL=test@example.invalid",
		"GIT_COMMITTER_NAME=test", "GIT_COMMITTER_EMAIL=test@example.invalid")
}

func (s shell) with(env ...string) shell {
	s.env = slices.Concat(s.env, env)
	return s
}

func (s shell) in(folder string) shell {
	s.dir = filepath.Join(s.dir, folder)
	return s
}

func (s shell) command(program string, args ...string) *exec.Cmd {
	cmd := exec.CommandContext(s.t.Context(), program, args...)
	cmd.Dir, cmd.Env = s.dir, s.env
	return cmd
}

// run returns the standard output of a command, which must succeed.
func (s shell) run(program string, args ...string) string {
	s.t.Helper()
	var stderr strings.Builder
	cmd := s.command(program, args...)
	cmd.Stderr = &stderr
	out, err := cmd.Output()
	if err != nil {
		s.t.Fatalf("%s: %v\n%s%s", cmd, err, out, &stderr)
	}
	return strings.TrimSpace(string(out))
}

// publish commits the working tree to a new repository, tags it, and returns its
// URL. So the checkout needs no history, and changes count before they are committed.
func publish(t *testing.T) (url string) {
	root, err := filepath.Abs("../..")
	if err != nil {
		t.Fatal(err)
	}
	sh := newShell(t)
	sh.run("git", "init", "--quiet")
	sh.run("git", "--work-tree", root, "add", "--all")
	sh.run("git", "commit", "--quiet", "--message", "Release")
	sh.run("git", "tag", version)
	return "file://" + filepath.ToSlash(sh.dir)
}

// fetchingFrom makes go take the module from url, and other modules from the
// developer's cache. It fills a cache of its own, since the version is made up.
func (s shell) fetchingFrom(url string) shell {
	downloads := filepath.Join(s.run("go", "env", "GOMODCACHE"), "cache", "download")
	return s.with("GOMODCACHE="+s.t.TempDir(), "GOFLAGS=-modcacherw",
		"GOPROXY=file://"+filepath.ToSlash(downloads), "GOSUMDB=off", "GOPRIVATE="+module, "GONOPROXY="+module,
		"GIT_CONFIG_COUNT=1", "GIT_CONFIG_KEY_0=url."+url+".insteadOf", "GIT_CONFIG_VALUE_0=https://"+module)
}
