package decorator

import (
	"fmt"
	"go/token"
	"go/types"
	"slices"
	"strings"

	"github.com/onceward/onceward/cmd/oncegen/internal/directive"
)

// A plan says how a method is guarded. Its filters start from the positional
// fields that hold the arguments, so renaming a parameter keeps the keys.
type plan struct {
	directive.Directive
	args, results        []*types.Var // without the context and the error
	hasContext, hasError bool
	reconcile            *types.Func
}

func argField(i int) string { return fmt.Sprint("Arg", i) }

var errorType = types.Universe.Lookup("error").Type()

func (s *scanner) plan(at token.Pos, sig *types.Signature, d directive.Directive) *plan {
	p := &plan{Directive: d, args: slices.Collect(sig.Params().Variables()), results: slices.Collect(sig.Results().Variables())}
	if len(p.args) > 0 && types.Unalias(p.args[0].Type()).String() == "context.Context" {
		p.hasContext, p.args = true, p.args[1:]
	}
	if n := len(p.results) - 1; n >= 0 && types.Identical(p.results[n].Type(), errorType) {
		p.hasError, p.results = true, p.results[:n]
	}
	for _, arg := range p.args {
		if hasMethod(arg.Type(), "Deadline") && hasMethod(arg.Type(), "Done") && hasMethod(arg.Type(), "Value") {
			s.failf(at, "a context must be the first parameter, and of type context.Context")
		}
	}
	for _, result := range p.results {
		if t := result.Type(); hasMethod(t, "Error") && types.Implements(t, errorType.Underlying().(*types.Interface)) {
			s.failf(at, "an error must be the last result, and of type error")
		} else if bad := resultSearch.find(t, ""); bad != nil {
			s.failf(at, "a result holds a %s, which cannot be replayed", bad)
		}
	}
	s.filter(at, p)
	s.note(at, p)
	return p
}

// filter rewrites the plan's paths, and checks what they leave in the key.
func (s *scanner) filter(at token.Pos, p *plan) {
	var keyed []selection
	before := len(s.mistakes)
	resolve := func(paths []string) (found []selection, rewritten []string) {
		for _, path := range paths {
			if sel, err := selectPath(p.args, path); err != nil {
				s.failf(at, "%v", err)
			} else {
				found, rewritten = append(found, sel), append(rewritten, sel.path)
			}
		}
		return found, rewritten
	}
	keyed, p.Include = resolve(p.Include)
	_, p.Exclude = resolve(p.Exclude)
	if len(s.mistakes) > before {
		return
	}
	if p.Include == nil {
		for i, arg := range p.args {
			keyed = append(keyed, selection{argField(i), arg.Name(), arg.Type()})
			if p.Exclude == nil { // so that a custom hasher gets the arguments, not their struct
				p.Include = append(p.Include, argField(i))
			}
		}
	}
	if p.Hash == "tostring" {
		return
	}
	for _, sel := range keyed {
		if bad := keySearch(s.pkg.Types, p.Exclude).find(sel.typ, sel.path); bad != nil {
			s.failf(at, "parameter %q holds a %s, which cannot be part of a key; leave it out with include or exclude", sel.label, bad)
		}
	}
}

// A selection is a parameter or one of its fields.
type selection struct {
	path  string // positional, with embedded fields spelt out
	label string // as the user wrote it
	typ   types.Type
}

func selectPath(args []*types.Var, path string) (selection, error) {
	names := strings.Split(path, ".")
	i := slices.IndexFunc(args, func(v *types.Var) bool { return v.Name() == names[0] })
	if i < 0 || names[0] == "_" {
		return selection{}, fmt.Errorf("unknown parameter %q; valid: %s", names[0], list(args))
	}
	sel := selection{argField(i), path, args[i].Type()}
	for _, name := range names[1:] {
		fields := visibleFields(sel.typ)
		j := slices.IndexFunc(fields, func(v *types.Var) bool { return v.Name() == name })
		if j < 0 {
			return selection{}, fmt.Errorf("unknown field %q in %s; valid: %s", name, path, list(fields))
		}
		_, index, _ := types.LookupFieldOrMethod(structOf(sel.typ), true, fields[j].Pkg(), name)
		for _, k := range index {
			field := structOf(sel.typ).Field(k)
			sel.path, sel.typ = sel.path+"."+field.Name(), field.Type()
		}
	}
	return sel, nil
}

func list(vars []*types.Var) string {
	var names []string
	for _, v := range vars {
		if v.Name() != "" && v.Name() != "_" {
			names = append(names, v.Name())
		}
	}
	if names == nil {
		return "none"
	}
	return strings.Join(names, ", ")
}
