// Package decorator turns a package's annotated methods into Go source that
// guards them.
package decorator

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"go/ast"
	"go/parser"
	"go/token"
	"os"
	"path/filepath"

	"golang.org/x/tools/go/packages"
)

// FileName is the file that holds all the decorators of a package.
const FileName = "onceward_gen.go"

// Write brings the generated file in dir up to date, or writes nothing and
// returns all the mistakes, one a line.
func Write(dir string) error {
	source, err := generate(dir)
	if err != nil {
		return err
	}
	path := filepath.Join(dir, FileName)
	old, err := parser.ParseFile(token.NewFileSet(), path, nil, parser.ParseComments)
	if err == nil && !ast.IsGenerated(old) {
		return fmt.Errorf("%s:1: this file was not generated, so it is left alone; rename it", path)
	}
	return os.WriteFile(path, source, 0o666)
}

// Check fails unless the generated file in dir is current, line ends aside.
func Check(dir string) error {
	want, err := generate(dir)
	if err != nil {
		return err
	}
	path := filepath.Join(dir, FileName)
	got, err := os.ReadFile(path)
	if err != nil {
		return fmt.Errorf("%w; run go generate", err)
	}
	if !bytes.Equal(bytes.ReplaceAll(got, []byte("\r\n"), []byte("\n")), want) {
		return fmt.Errorf("%s:1: out of date; run go generate", path)
	}
	return nil
}

func generate(dir string) ([]byte, error) {
	pkg, err := load(dir)
	if err != nil {
		return nil, err
	}
	services, err := scan(pkg)
	if err != nil {
		return nil, err
	}
	return render(pkg.Types, services)
}

// load reads the package as if it had no generated file, which may be stale or
// broken. Type errors are let pass, as code may use what is yet to be generated.
func load(dir string) (*packages.Package, error) {
	dir, err := filepath.Abs(dir)
	if err != nil {
		return nil, err
	}
	// Config.Overlay cannot hide a file, and makes every dependency load from source.
	hide, err := json.Marshal(map[string]map[string]string{"Replace": {FileName: ""}})
	if err != nil {
		return nil, err
	}
	overlay, err := os.CreateTemp("", "oncegen")
	if err != nil {
		return nil, err
	}
	defer func() { _ = os.Remove(overlay.Name()) }()
	_, err = overlay.Write(hide)
	if err := errors.Join(err, overlay.Close()); err != nil {
		return nil, err
	}
	pkgs, err := packages.Load(&packages.Config{Mode: packages.LoadSyntax, Dir: dir, BuildFlags: []string{"-overlay", overlay.Name()}}, ".")
	if err != nil {
		return nil, err
	}
	if len(pkgs) != 1 {
		return nil, fmt.Errorf("%s: not a package of a Go module", dir)
	}
	var fatal []error
	for _, e := range pkgs[0].Errors {
		if e.Kind == packages.ParseError || len(pkgs[0].Syntax) == 0 {
			fatal = append(fatal, e)
		}
	}
	return pkgs[0], errors.Join(fatal...)
}
