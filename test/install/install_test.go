// These tests install Onceward as a stranger would, outside the checkout. The
// test cache does not see the source, so run them with -count=1.
package install

import (
	"crypto/sha256"
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"
)

var thorough = flag.Bool("thorough", false, "build as a release does, and install at a version; this compiles every dependency again")

func checkDemo(t *testing.T, program string) {
	t.Helper()
	if out := newShell(t).run(program, "demo"); !strings.Contains(out, "every order was made exactly once") {
		t.Errorf("the demo printed:\n%s", out)
	}
}

func checkVersion(t *testing.T, program string) {
	t.Helper()
	if out := newShell(t).run(program, "version"); !strings.HasPrefix(out, "onceward "+version+" ") {
		t.Errorf("got %q, want the version %s", out, version)
	}
}

func TestAClone(t *testing.T) {
	clone := newShell(t)
	clone.run("git", "clone", "--quiet", publish(t), ".")

	t.Run("installs", func(t *testing.T) {
		bin := t.TempDir()
		shell{t, clone.dir, clone.env}.with("GOBIN="+bin).run("go", "install", "./cmd/onceward")
		checkDemo(t, filepath.Join(bin, "onceward"))
	})

	t.Run("builds a release", func(t *testing.T) {
		if runtime.GOOS == "windows" {
			t.Skip("scripts/release needs bash")
		}
		trial := "TRIAL=1"
		if *thorough {
			trial = "TRIAL="
		}
		shell{t, clone.dir, clone.env}.with(trial).run("scripts/release", runtime.GOOS+"/"+runtime.GOARCH)
		checkRelease(t, filepath.Join(clone.dir, "dist"))
	})
}

func checkRelease(t *testing.T, dist string) {
	name := fmt.Sprintf("onceward-%s-%s-%s", version, runtime.GOOS, runtime.GOARCH)
	archive := filepath.Join(dist, name+".tar.gz")
	want := fmt.Sprintf("%x  %s.tar.gz\n", sha256.Sum256(read(t, archive)), name)
	if got := string(read(t, filepath.Join(dist, "SHA256SUMS"))); got != want {
		t.Errorf("the checksums are %q, want %q", got, want)
	}

	sh := newShell(t)
	sh.run("tar", "-xzf", archive)
	sh = sh.in(name)
	sh.run("./oncegen", "-h")
	checkDemo(t, filepath.Join(sh.dir, "onceward"))
	checkVersion(t, filepath.Join(sh.dir, "onceward"))
	for _, page := range []string{"README.md", "docs/guarantees.md"} {
		if len(read(t, filepath.Join(sh.dir, page))) == 0 {
			t.Errorf("%s is empty", page)
		}
	}
}

func read(t *testing.T, path string) []byte {
	t.Helper()
	data, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	return data
}

func TestGoInstallAtAVersion(t *testing.T) {
	if !*thorough {
		t.Skip("needs -thorough: in a module cache of its own, it shares no work with ordinary builds")
	}
	// With these settings, it shares the work of scripts/release.
	sh := newShell(t).fetchingFrom(publish(t)).with("CGO_ENABLED=0")
	sh.with("GOBIN="+sh.dir).run("go", "install", "-trimpath", module+"/cmd/onceward@"+version)
	checkDemo(t, filepath.Join(sh.dir, "onceward"))
	checkVersion(t, filepath.Join(sh.dir, "onceward"))
}

func TestTheRootAndMemstoreNeedNoThirdParty(t *testing.T) {
	sh := newShell(t).fetchingFrom(publish(t))
	if err := os.CopyFS(sh.dir, os.DirFS("testdata/newcomer")); err != nil {
		t.Fatal(err)
	}
	sh.run("go", "mod", "init", "newcomer")
	sh.run("go", "get", module+"@"+version)
	for line := range strings.Lines(sh.run("go", "list", "-deps", "-f", "{{with .Module}}{{.Path}} {{$.ImportPath}}{{end}}")) {
		if from, pkg, _ := strings.Cut(strings.TrimSpace(line), " "); from != module && from != "newcomer" {
			t.Errorf("it compiles %s", pkg)
		}
	}
	if out := sh.run("go", "run", "."); out != "1\n1" {
		t.Errorf("two calls with one key printed %q", out)
	}
}
