// Package docs_test checks the pages at the top of the repository and under docs: their
// Go samples compile, their links resolve, their commands exist, and the index lists them.
package docs_test

import (
	"bytes"
	"io/fs"
	"os"
	"slices"
	"testing"

	"github.com/yuin/goldmark"
	"github.com/yuin/goldmark/ast"
	"github.com/yuin/goldmark/extension"
	"github.com/yuin/goldmark/text"

	"github.com/onceward/onceward/test/harness"
)

func TestMain(m *testing.M) { os.Exit(harness.Main(m)) }

var repo = os.DirFS("../..")

// A page is a Markdown file, with its nodes in the order of the text.
type page struct {
	path   string // from the top of the repository
	source []byte
	nodes  []ast.Node
}

func readPage(t *testing.T, path string) page {
	t.Helper()
	source, err := fs.ReadFile(repo, path)
	if err != nil {
		t.Fatal(err)
	}
	p := page{path: path, source: source}
	root := goldmark.New(goldmark.WithExtensions(extension.Table)).Parser().Parse(text.NewReader(source))
	_ = ast.Walk(root, func(n ast.Node, entering bool) (ast.WalkStatus, error) {
		if entering {
			p.nodes = append(p.nodes, n)
		}
		return ast.WalkContinue, nil
	})
	return p
}

func pages(t *testing.T) []page {
	t.Helper()
	var all []page
	for _, pattern := range []string{"*.md", "docs/*.md", "docs/guides/*.md"} {
		paths, err := fs.Glob(repo, pattern)
		if err != nil || len(paths) == 0 {
			t.Fatalf("no pages match %s: %v", pattern, err)
		}
		for _, path := range paths {
			all = append(all, readPage(t, path))
		}
	}
	return all
}

func (p page) lineAt(offset int) int { return 1 + bytes.Count(p.source[:offset], []byte("\n")) }

// A block is the text between two fences.
type block struct {
	path string
	line int // of the text's first line
	text string
}

// blocks returns every page's blocks in these languages.
func blocks(t *testing.T, languages ...string) []block {
	t.Helper()
	var found []block
	for _, p := range pages(t) {
		for _, n := range p.nodes {
			code, ok := n.(*ast.FencedCodeBlock)
			if ok && code.Lines().Len() > 0 && slices.Contains(languages, string(code.Language(p.source))) {
				found = append(found, block{p.path, p.lineAt(code.Lines().At(0).Start), string(code.Lines().Value(p.source))})
			}
		}
	}
	if len(found) == 0 {
		t.Fatalf("no blocks in %q", languages)
	}
	return found
}
