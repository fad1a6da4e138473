package docs_test

import (
	"fmt"
	"io/fs"
	"net/url"
	"path"
	"regexp"
	"strings"
	"testing"

	"github.com/yuin/goldmark/ast"
)

func TestRelativeLinksResolve(t *testing.T) {
	for _, p := range pages(t) {
		for _, n := range p.nodes {
			var target string
			switch n := n.(type) {
			case *ast.Link:
				target = string(n.Destination)
			case *ast.Image:
				target = string(n.Destination)
			default:
				continue
			}
			if err := p.follow(t, target); err != nil {
				t.Errorf("%s:%d: link to %s: %v", p.path, p.lineAt(n.Pos()), target, err)
			}
		}
	}
}

func TestIndexListsEachPageOnce(t *testing.T) {
	const index = "docs/README.md"
	listed := map[string]int{}
	for _, n := range readPage(t, index).nodes {
		if link, ok := n.(*ast.Link); ok {
			listed[path.Join("docs", string(link.Destination))]++
		}
	}
	for _, p := range pages(t) {
		if strings.HasPrefix(p.path, "docs/") && p.path != index && listed[p.path] != 1 {
			t.Errorf("%s lists %s %d times, want once", index, p.path, listed[p.path])
		}
	}
}

func (p page) follow(t *testing.T, target string) error {
	t.Helper()
	link, err := url.Parse(target)
	if err != nil || link.IsAbs() {
		return err
	}
	file := p.path
	if link.Path != "" {
		file = path.Join(path.Dir(p.path), link.Path)
	}
	if _, err := fs.Stat(repo, file); err != nil {
		return err
	}
	if link.Fragment != "" && path.Ext(file) == ".md" && !readPage(t, file).anchors()[link.Fragment] {
		return fmt.Errorf("%s has no such heading", file)
	}
	return nil
}

var punctuation = regexp.MustCompile(`[^\pL\pN _-]`)

// anchors names the headings as GitHub does, which numbers those that repeat.
func (p page) anchors() map[string]bool {
	anchors := map[string]bool{}
	for _, n := range p.nodes {
		if n.Kind() != ast.KindHeading {
			continue
		}
		title := strings.ToLower(string(n.Lines().Value(p.source)))
		base := strings.ReplaceAll(punctuation.ReplaceAllString(title, ""), " ", "-")
		anchor := base
		for i := 1; anchors[anchor]; i++ {
			anchor = fmt.Sprintf("%s-%d", base, i)
		}
		anchors[anchor] = true
	}
	return anchors
}
