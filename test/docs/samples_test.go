package docs_test

import (
	"errors"
	"fmt"
	"go/ast"
	"go/importer"
	"go/parser"
	"go/token"
	"go/types"
	"io"
	"os"
	"os/exec"
	"regexp"
	"runtime/debug"
	"slices"
	"strings"
	"testing"
)

var (
	declares = regexp.MustCompile(`(?m)^(func|type) `)
	unused   = regexp.MustCompile(`^declared and not used: |^"[^"]+" imported (as \w+ )?and not used$`)
)

// A sample is either statements or top-level declarations, with no package
// clause or imports. All are checked as one package, together with prelude.go.
func TestGoSamplesCompile(t *testing.T) {
	fset := token.NewFileSet()
	var files []*ast.File
	for _, path := range []string{"prelude.go", "../../examples/email/onceward_gen.go"} {
		file, err := parser.ParseFile(fset, path, nil, 0)
		if err != nil {
			t.Fatal(err)
		}
		files = append(files, file)
	}

	header := "package main\n"
	var packages []string
	for _, spec := range files[0].Imports {
		var name string
		if spec.Name != nil && spec.Name.Name != "_" {
			name = spec.Name.Name
		}
		header += fmt.Sprintf("import %s %s\n", name, spec.Path.Value)
		packages = append(packages, strings.Trim(spec.Path.Value, `"`))
	}

	samples := slices.DeleteFunc(blocks(t, "go"), isProgram)
	for _, b := range samples {
		source := fmt.Sprintf("//line %s:%d:1\n%s", b.path, b.line, b.text)
		if !declares.MatchString(b.text) {
			// A named result suits both "return err" and a handler's bare "return".
			source = "func _() (_ error) {\n" + source + "return }"
		}
		file, err := parser.ParseFile(fset, "sample.go", header+source, 0)
		if err != nil {
			t.Error(err)
			continue
		}
		for _, decl := range file.Decls { // go/types leaves this to the compiler
			if fn, ok := decl.(*ast.FuncDecl); ok && fn.Body == nil {
				t.Errorf("%v: missing function body", fset.Position(fn.Pos()))
			}
		}
		files = append(files, file)
	}

	config := types.Config{Importer: compiled(t, fset, packages), Error: func(err error) {
		if e, ok := errors.AsType[types.Error](err); !ok || !unused.MatchString(e.Msg) {
			t.Error(err)
		}
	}}
	_, _ = config.Check("main", fset, files, nil) // each error has gone to config.Error
	t.Logf("checked %d samples; prelude.go has the names and imports that they may use", len(samples))
}

func isProgram(b block) bool { return strings.HasPrefix(b.text, "package main\n") }

// A whole program gets nothing from prelude.go, since a reader builds it as it is printed.
func TestGoProgramsCompile(t *testing.T) {
	fset := token.NewFileSet()
	var programs []*ast.File
	var packages []string
	for _, b := range blocks(t, "go") {
		if !isProgram(b) {
			continue
		}
		file, err := parser.ParseFile(fset, "main.go", fmt.Sprintf("//line %s:%d:1\n%s", b.path, b.line, b.text), 0)
		if err != nil {
			t.Fatal(err)
		}
		programs = append(programs, file)
		for _, spec := range file.Imports {
			packages = append(packages, strings.Trim(spec.Path.Value, `"`))
		}
	}
	if len(programs) == 0 {
		t.Fatal("found no whole programs")
	}

	config := types.Config{Importer: compiled(t, fset, packages), Error: func(err error) { t.Error(err) }}
	for _, file := range programs {
		_, _ = config.Check("main", fset, []*ast.File{file}, nil) // each error has gone to config.Error
	}
	t.Logf("checked %d programs", len(programs))
}

// compiled imports packages from the build cache. It uses the race detector if
// the tests do, so that nothing is compiled twice.
func compiled(t *testing.T, fset *token.FileSet, packages []string) types.Importer {
	t.Helper()
	info, ok := debug.ReadBuildInfo()
	race := ok && slices.Contains(info.Settings, debug.BuildSetting{Key: "-race", Value: "true"})
	args := []string{"list", fmt.Sprint("-race=", race), "-export", "-f", "{{.ImportPath}} {{.Export}}"}
	cmd := exec.CommandContext(t.Context(), "go", append(args, packages...)...)
	cmd.Stderr = t.Output()
	out, err := cmd.Output()
	if err != nil {
		t.Fatal("go list:", err)
	}
	exports := map[string]string{}
	for line := range strings.Lines(string(out)) {
		path, file, _ := strings.Cut(strings.TrimSpace(line), " ")
		exports[path] = file
	}
	return importer.ForCompiler(fset, "gc", func(path string) (io.ReadCloser, error) {
		if exports[path] == "" {
			return nil, errors.New("prelude.go does not import it")
		}
		return os.Open(exports[path])
	})
}
