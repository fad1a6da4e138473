package decorator

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
)

func read(t *testing.T, path ...string) string {
	t.Helper()
	data, err := os.ReadFile(filepath.Join(path...))
	if err != nil {
		t.Fatal(err)
	}
	return strings.ReplaceAll(string(data), "\r\n", "\n")
}

func write(t *testing.T, dir, name, text string) {
	t.Helper()
	if err := os.WriteFile(filepath.Join(dir, name), []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
}

// module makes a user's module that depends on this checkout.
func module(t *testing.T, source string) string {
	t.Helper()
	root, err := filepath.Abs("../../../..")
	if err != nil {
		t.Fatal(err)
	}
	const ours = "github.com/onceward/onceward"
	dir := t.TempDir()
	mod := strings.Replace(read(t, root, "go.mod"), ours, "example.com/app", 1)
	write(t, dir, "go.mod", fmt.Sprintf("%s\nrequire %s v0.0.0\nreplace %[2]s => %q\n", mod, ours, root))
	write(t, dir, "go.sum", read(t, root, "go.sum"))
	write(t, dir, "main.go", source)
	return dir
}

func TestHardSignaturesRunOnce(t *testing.T) {
	t.Parallel()
	source := read(t, "testdata/hard/main.go")
	dir := module(t, source)
	write(t, dir, FileName, "<<<<<<< broken by a merge")
	if err := Write(dir); err != nil {
		t.Fatal(err)
	}
	cmd := exec.CommandContext(t.Context(), "go", "run", ".")
	cmd.Dir = dir
	got, err := cmd.CombinedOutput()
	const want = `5 x <nil>
{2 true} <nil>
<nil> <nil> <nil> 6
5 x <nil>
{2 true} <nil>
<nil> <nil> <nil> 7
{8 true} <nil>
example.com/app.Service.Many <nil> <nil>
5 x <nil>
9
`
	if err != nil || string(got) != want {
		t.Fatalf("%v: got\n%s\nwant\n%s", err, got, want)
	}

	write(t, dir, "main.go", "\uFEFF"+strings.ReplaceAll(source, "\n", "\r\n"))
	if err := Check(dir); err != nil {
		t.Errorf("a BOM and CRLF changed the output: %v", err)
	}
	write(t, dir, "main.go", strings.Replace(source, "ttl=1h", "ttl=2h", 1))
	if err := Check(dir); err == nil || !strings.Contains(err.Error(), "out of date") {
		t.Errorf("a stale file gave %v", err)
	}
}

func TestDirectiveSetsTheNoteAndTheDoubtPolicy(t *testing.T) {
	t.Parallel()
	dir := module(t, read(t, "testdata/doubt/main.go"))
	if err := Write(dir); err != nil {
		t.Fatal(err)
	}
	cmd := exec.CommandContext(t.Context(), "go", "run", ".")
	cmd.Dir = dir
	got, err := cmd.CombinedOutput()
	const want = `held: true
rerun: second run <nil>
method: asked later about user.ID=7 to=[a,b] <nil>
function: 1 two <nil>
interface: <nil>
`
	if err != nil || string(got) != want {
		t.Fatalf("%v: got\n%s\nwant\n%s", err, got, want)
	}
}

func TestAllMistakesAreReportedAndNothingIsWritten(t *testing.T) {
	t.Parallel()
	source := read(t, "testdata/mistakes.txt")
	dir := module(t, source)
	err := Write(dir)
	if err == nil {
		t.Fatal("no error")
	}
	got := strings.Split(err.Error(), "\n")
	var wants []string
	for i, line := range strings.Split(source, "\n") {
		if want, ok := strings.CutPrefix(line, "// want: "); ok {
			wants = append(wants, want)
			continue
		}
		for _, want := range wants {
			if len(got) == 0 || !strings.Contains(got[0], fmt.Sprintf("main.go:%d: ", i+1)) || !strings.Contains(got[0], want) {
				t.Fatalf("line %d lacks %q:\n%v", i+1, want, err)
			}
			got = got[1:]
		}
		wants = nil
	}
	if _, err := os.Stat(filepath.Join(dir, FileName)); err == nil || len(got) > 0 {
		t.Errorf("generated file: %v; unexpected mistakes: %q", err, got)
	}
}

func TestHandWrittenFileIsLeftAlone(t *testing.T) {
	t.Parallel()
	dir := module(t, "package p\ntype S int\n//onceward:idempotent\nfunc (S) M() {}\n")
	write(t, dir, FileName, "package p\n")
	if err := Write(dir); err == nil || read(t, dir, FileName) != "package p\n" {
		t.Errorf("got %v, and the file holds %q", err, read(t, dir, FileName))
	}
}

func TestEmailExampleIsCurrent(t *testing.T) {
	t.Parallel()
	if err := Check("../../../../examples/email"); err != nil {
		t.Error(err)
	}
}

func TestMethodWithAnotherPackagesUnexportedTypeIsReported(t *testing.T) {
	t.Parallel()
	dir := module(t, "package p\nimport \"example.com/app/base\"\ntype S struct{ base.B }\n//onceward:idempotent\nfunc (S) M() {}\n")
	if err := os.Mkdir(filepath.Join(dir, "base"), 0o700); err != nil {
		t.Fatal(err)
	}
	write(t, dir, "base/base.go", "package base\ntype B int\ntype opt int\nfunc (B) Set([]opt) {}\n")
	if err := Write(dir); err == nil || !strings.Contains(err.Error(), "main.go:3: the method Set cannot be forwarded") {
		t.Errorf("got %v", err)
	}
}

func TestVoidMethodNeedsNoCodecAndEmptyVariadicHasOneKey(t *testing.T) {
	t.Parallel()
	dir := module(t, `package main
import ("errors"; "fmt"; "github.com/onceward/onceward"; "github.com/onceward/onceward/store/memstore")
type picky struct{}
func (picky) Marshal(any) ([]byte, error) { return nil, errors.ErrUnsupported }
func (picky) Unmarshal([]byte, any) error { return errors.ErrUnsupported }
type S struct{}
//onceward:idempotent
func (*S) M(...string) { fmt.Print("ran ") }
func main() {
	g, _ := onceward.New(memstore.New(), onceward.Encoding(picky{}))
	s, _ := NewIdempotentS(g, &S{})
	fmt.Print(s.M(), s.M([]string{}...))
}`)
	if err := Write(dir); err != nil {
		t.Fatal(err)
	}
	cmd := exec.CommandContext(t.Context(), "go", "run", ".")
	cmd.Dir = dir
	if got, err := cmd.CombinedOutput(); string(got) != "ran <nil> <nil>" {
		t.Errorf("got %s, %v", got, err)
	}
}
