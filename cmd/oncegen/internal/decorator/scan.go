package decorator

import (
	"cmp"
	"errors"
	"fmt"
	"go/ast"
	"go/token"
	"go/types"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/tools/go/packages"

	"github.com/onceward/onceward"
	"github.com/onceward/onceward/cmd/oncegen/internal/directive"
)

// A service is a type with annotated methods.
type service struct {
	typ       *types.Named
	decorator string
	methods   []method // every exported one, by name
}

// A method is forwarded as it is if its plan is nil.
type method struct {
	*types.Func
	plan *plan
}

type mistake struct {
	at   token.Position
	text string
}

type scanner struct {
	pkg      *packages.Package
	owners   []*types.Named
	plans    map[*types.Func]*plan
	names    map[string]*types.Func
	mistakes []mistake
}

func scan(pkg *packages.Package) ([]service, error) {
	s := &scanner{pkg: pkg, plans: map[*types.Func]*plan{}, names: map[string]*types.Func{}}
	for _, file := range pkg.Syntax {
		s.file(file)
	}
	services := s.services()
	if len(s.mistakes) > 0 {
		return nil, s.report()
	}
	if len(services) == 0 {
		return nil, fmt.Errorf("%s: no method has a %s directive; add one, or delete any %s", pkg.PkgPath, directive.Prefix, FileName)
	}
	return services, nil
}

func (s *scanner) failf(at token.Pos, format string, args ...any) {
	s.mistakes = append(s.mistakes, mistake{s.pkg.Fset.Position(at), fmt.Sprintf(format, args...)})
}

func (s *scanner) report() error {
	slices.SortStableFunc(s.mistakes, func(a, b mistake) int {
		return cmp.Or(cmp.Compare(a.at.Filename, b.at.Filename), cmp.Compare(a.at.Line, b.at.Line))
	})
	wd, _ := os.Getwd() // without it, paths stay absolute
	var all []error
	for _, m := range slices.Compact(s.mistakes) {
		file := strings.TrimPrefix(m.at.Filename, filepath.Clean(wd)+string(filepath.Separator))
		all = append(all, fmt.Errorf("%s:%d: %s", file, m.at.Line, m.text))
	}
	return errors.Join(all...)
}

func (s *scanner) file(file *ast.File) {
	documented := map[*ast.CommentGroup]*ast.Ident{}
	ast.Inspect(file, func(n ast.Node) bool {
		switch n := n.(type) {
		case *ast.FuncDecl:
			documented[n.Doc] = n.Name
			return false
		case *ast.InterfaceType:
			for _, m := range n.Methods.List {
				if len(m.Names) == 1 {
					documented[m.Doc] = m.Names[0]
				}
			}
		}
		return true
	})
	for _, group := range file.Comments {
		for _, c := range group.List {
			if !directive.Meant(c.Text) {
				continue
			}
			d, mistakes := directive.Parse(c.Text)
			for _, err := range mistakes {
				s.failf(c.Pos(), "%v", err)
			}
			if fn, ok := s.pkg.TypesInfo.Defs[documented[group]].(*types.Func); ok {
				s.annotate(c.Pos(), fn, d)
			} else {
				s.failf(c.Pos(), "the directive is attached to no method; put it directly above one")
			}
		}
	}
}

func (s *scanner) annotate(at token.Pos, fn *types.Func, d directive.Directive) {
	recv := fn.Signature().Recv()
	if recv == nil {
		s.failf(at, "%s is a function, not a method; use onceward.Wrap", fn.Name())
		return
	}
	owner, ok := indirect(recv.Type()).(*types.Named)
	switch {
	case !ok:
		s.failf(at, "%s is not a method of a named type", fn.Name())
	case !fn.Exported():
		s.failf(at, "method %s is not exported", fn.Name())
	case owner.TypeParams().Len() > 0:
		s.failf(at, "generic type %s cannot be decorated; annotate an interface that an instance of it satisfies", owner.Obj().Name())
	case s.plans[fn] != nil:
		s.failf(at, "%s has a second directive; put all its settings on one line", fn.Name())
	default:
		d.Name = cmp.Or(d.Name, s.pkg.PkgPath+"."+owner.Obj().Name()+"."+fn.Name())
		if other := s.names[d.Name]; other != nil {
			s.failf(at, "name %q is already used by %s", d.Name, other.FullName())
		}
		if len(d.Name) > onceward.MaxName {
			s.failf(at, "the name has %d bytes, and may have %d; give a shorter one with name=", len(d.Name), onceward.MaxName)
		}
		s.names[d.Name] = fn
		s.plans[fn] = s.plan(at, fn.Signature(), d)
		if d.Reconcile != "" {
			s.plans[fn].reconcile = s.reconciler(at, owner, d.Reconcile)
		}
		if !slices.Contains(s.owners, owner) {
			s.owners = append(s.owners, owner)
		}
	}
}

func (s *scanner) services() (all []service) {
	slices.SortFunc(s.owners, func(a, b *types.Named) int { return cmp.Compare(a.Obj().Name(), b.Obj().Name()) })
	taken := map[string]bool{}
	for _, owner := range s.owners {
		name := []rune(owner.Obj().Name())
		svc := service{typ: owner, decorator: "Idempotent" + strings.ToUpper(string(name[:1])) + string(name[1:])}
		for _, id := range []string{svc.decorator, "New" + svc.decorator, svc.decorator + "Keys", "KeysOf" + svc.decorator} {
			if taken[id] || s.pkg.Types.Scope().Lookup(id) != nil {
				s.failf(owner.Obj().Pos(), "the decorator needs the name %s, which is taken", id)
			}
			taken[id] = true
		}
		for m := range types.NewMethodSet(svc.receiver()).Methods() {
			fn := m.Obj().(*types.Func)
			if !fn.Exported() {
				continue
			}
			switch bad := unnameable(fn.Signature(), s.pkg.Types); {
			case bad == types.Typ[types.Invalid]:
				s.failf(fn.Pos(), "the signature of %s has a type that is undefined or does not compile", fn.Name())
			case bad != nil:
				s.failf(owner.Obj().Pos(), "the method %s cannot be forwarded, as it uses the unexported type %s", fn.Name(), bad)
			}
			s.checkPromoted(svc, method{fn, s.plans[fn]})
			svc.methods = append(svc.methods, method{fn, s.plans[fn]})
		}
		all = append(all, svc)
	}
	return all
}

// receiver is the form of the type that has all its methods.
func (s service) receiver() types.Type {
	if types.IsInterface(s.typ) {
		return s.typ
	}
	return types.NewPointer(s.typ)
}
