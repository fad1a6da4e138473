package setup

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/spf13/pflag"
	"go.yaml.in/yaml/v3"

	"github.com/onceward/onceward/cmd/onceward/internal/spelling"
)

// The file is read as a tree of nodes, in which an alias is only a pointer. The
// limits bound what aliases and inheritance can make of a small one.
const (
	maxFile     = 1 << 20
	maxExpanded = 4 << 20
	maxItems    = 1000 // in a list, that of the routes too
)

// A file is the configuration file, as it is read.
type file struct {
	path     string
	expanded int // the bytes of the values so far
}

// An entry is a key and its value.
type entry struct {
	name       string
	key, value *yaml.Node
}

func (f *file) place(n *yaml.Node) string { return fmt.Sprintf("%s:%d", f.path, n.Line) }

func (f *file) errorf(n *yaml.Node, format string, args ...any) error {
	return fmt.Errorf("%s: %s", f.place(n), fmt.Sprintf(format, args...))
}

func (f *file) read() ([]byte, error) {
	var text []byte
	opened, err := os.Open(f.path)
	if err == nil {
		text, err = io.ReadAll(io.LimitReader(opened, maxFile+1))
		_ = opened.Close() // only read
	}
	if pathErr, ok := errors.AsType[*fs.PathError](err); ok {
		return nil, fmt.Errorf("--config %s: %w", f.path, pathErr.Err)
	}
	if len(text) > maxFile {
		return nil, fmt.Errorf("%s: the file is larger than 1 MiB", f.path)
	}
	return text, err
}

// parse returns the top level. It refuses an empty file, which may be one that is being written.
func (f *file) parse(text []byte) ([]entry, error) {
	var first, second yaml.Node
	decoder := yaml.NewDecoder(bytes.NewReader(text))
	err := decoder.Decode(&first)
	if errors.Is(err, io.EOF) {
		return nil, fmt.Errorf("%s: the file has no settings", f.path)
	}
	if err == nil {
		err = decoder.Decode(&second)
	}
	switch {
	case err == nil:
		return nil, f.errorf(&second, "a second document starts here, and the file can have only one")
	case !errors.Is(err, io.EOF):
		return nil, fmt.Errorf("%s: not valid YAML: %s", f.path, strings.TrimPrefix(err.Error(), "yaml: "))
	}
	return f.entries(first.Content[0], "settings, such as upstream: http://127.0.0.1:3000")
}

func unalias(n *yaml.Node) *yaml.Node {
	if n.Kind == yaml.AliasNode {
		return n.Alias
	}
	return n
}

// keyPattern matches what is safe to quote. Anything else may be a line of a secret's file.
var keyPattern = regexp.MustCompile(`^[\w-]{1,31}$`)

// entries returns those of a mapping, in order.
func (f *file) entries(n *yaml.Node, want string) ([]entry, error) {
	mapping := unalias(n)
	if mapping.Kind != yaml.MappingNode {
		return nil, f.errorf(n, "want %s", want)
	}
	var entries []entry
	lines := map[string]int{}
	for i := 0; i < len(mapping.Content); i += 2 {
		key := mapping.Content[i]
		switch first, repeated := lines[key.Value]; {
		case key.Value == "<<":
			return nil, f.errorf(key, "<< is not supported: put what routes share at the top level")
		case key.Kind != yaml.ScalarNode || !keyPattern.MatchString(key.Value):
			return nil, f.errorf(key, "want the name of a setting, such as upstream")
		case repeated:
			return nil, f.errorf(key, "%s is set twice: it is also on line %d", key.Value, first)
		}
		lines[key.Value] = key.Line
		entries = append(entries, entry{key.Value, key, unalias(mapping.Content[i+1])})
	}
	return entries, nil
}

// items returns those of a list.
func (f *file) items(e entry) ([]*yaml.Node, error) {
	switch {
	case e.value.Kind != yaml.SequenceNode:
		return nil, f.errorf(e.key, "%s: want a list, with a dash before each item", e.name)
	case len(e.value.Content) > maxItems:
		return nil, f.errorf(e.key, "%s: a list can have %d items at most", e.name, maxItems)
	default:
		return e.value.Content, nil
	}
}

// text returns n, which is e's value or an item of it, as it is written.
func (f *file) text(e entry, n *yaml.Node) (string, error) {
	n = unalias(n)
	f.expanded += len(n.Value) + 1
	switch {
	case n.Kind == yaml.SequenceNode:
		return "", f.errorf(e.key, "%s: want one value, and not a list", e.name)
	case n.Kind == yaml.MappingNode:
		return "", f.errorf(e.key, "%s: want a value, and not a mapping; write no space after a colon inside a value", e.name)
	case n.Style&yaml.TaggedStyle != 0:
		return "", f.errorf(e.key, "%s: tags are not supported; quote a value that starts with !", e.name)
	case n.ShortTag() == "!!null":
		return "", f.errorf(e.key, `%s has no value; write "" for an empty one`, e.name)
	case f.expanded > maxExpanded:
		return "", f.errorf(e.key, "with their aliases written out, the settings are larger than 4 MiB")
	default:
		return n.Value, nil
	}
}

// set gives a flag the entry's value, and returns where that came from. One value
// is read as on the command line, where commas make a list.
func (f *file) set(flag *pflag.Flag, e entry) (origin, error) {
	if sender, ok := flag.Value.(*senderValue); ok && e.value.Kind == yaml.MappingNode {
		return origin{place: f.place(e.key)}, f.describeSender(sender, e)
	}
	list, isList := flag.Value.(pflag.SliceValue)
	isList = isList && e.value.Kind == yaml.SequenceNode
	nodes, from := []*yaml.Node{e.value}, origin{place: f.place(e.key)}
	var err error
	if isList {
		if nodes, err = f.items(e); err != nil {
			return from, err
		}
	}
	for _, n := range nodes {
		text, err := f.text(e, n)
		if err != nil {
			return from, err
		}
		from.texts = append(from.texts, text)
	}
	if isList {
		err = list.Replace(slices.Clone(from.texts))
	} else {
		err = flag.Value.Set(from.texts[0])
	}
	switch _, quotesValue := errors.AsType[*strconv.NumError](err); {
	case quotesValue && flag.Value.Type() == "bool":
		return from, f.errorf(e.key, "%s: want true or false", e.name)
	case quotesValue:
		return from, f.errorf(e.key, "%s: want a whole number", e.name)
	case err != nil:
		return from, f.errorf(e.key, "%s: %s", e.name, from.hide(err.Error()))
	case list != nil && len(list.GetSlice()) > maxItems:
		return from, f.errorf(e.key, "%s: a list can have %d items at most", e.name, maxItems)
	default:
		return from, nil
	}
}

// unknown is the error for a key that is neither in set nor among others.
func (f *file) unknown(e entry, set *pflag.FlagSet, others ...string) error {
	set.VisitAll(func(flag *pflag.Flag) { others = append(others, flag.Name) })
	return f.errorf(e.key, "%s is not a setting; the nearest is %s", e.name, spelling.Nearest(strings.ToLower(e.name), others))
}
