package decorator

import (
	"fmt"
	"go/token"
	"go/types"
	"slices"
)

const rootPath = "github.com/onceward/onceward"

// reconciler returns the method of owner, or the function of its package, that a directive names.
func (s *scanner) reconciler(at token.Pos, owner *types.Named, name string) *types.Func {
	method := s.methodOf(owner, name)
	fn, _ := s.pkg.Types.Scope().Lookup(name).(*types.Func)
	switch {
	case method == nil && fn == nil:
		s.failf(at, "reconcile: %s is neither a method of %s nor a function of this package", name, owner.Obj().Name())
		return nil
	case method != nil && fn != nil:
		s.failf(at, "reconcile: %s is both a method of %s and a function; rename one", name, owner.Obj().Name())
		return nil
	case method != nil:
		fn = method
	}
	if !reconciles(fn.Signature()) {
		s.failf(at, "reconcile: %s must be a func(context.Context, onceward.Entry) (onceward.Verdict, error), and is a %s",
			name, types.TypeString(fn.Signature(), (*types.Package).Name))
	}
	return fn
}

func (s *scanner) methodOf(t types.Type, name string) *types.Func {
	obj, _, _ := types.LookupFieldOrMethod(t, true, s.pkg.Types, name)
	method, _ := obj.(*types.Func)
	return method
}

func reconciles(sig *types.Signature) bool {
	return sig.TypeParams().Len() == 0 &&
		slices.Equal(typeNames(sig.Params()), []string{"context.Context", rootPath + ".Entry"}) &&
		slices.Equal(typeNames(sig.Results()), []string{rootPath + ".Verdict", "error"})
}

func typeNames(vars *types.Tuple) (names []string) {
	for v := range vars.Variables() {
		names = append(names, types.Unalias(v.Type()).String())
	}
	return names
}

// checkPromoted refuses a type that inherits an annotated method and hides its reconcile
// method, since another method would then be asked whether the call happened.
func (s *scanner) checkPromoted(svc service, m method) {
	if m.plan == nil || m.plan.reconcile == nil || m.plan.reconcile.Signature().Recv() == nil {
		return
	}
	if name := m.plan.Reconcile; s.methodOf(svc.typ, name) != m.plan.reconcile {
		s.failf(svc.typ.Obj().Pos(), "%s inherits %s, but hides its reconcile method %s; rename one", svc.typ.Obj().Name(), m.Name(), name)
	}
}

// policy returns the source of the plan's doubt policy, or "".
func (f *file) policy(p *plan, locals map[string]string) string {
	root := f.use(rootPath)
	switch {
	case p.Doubt == "hold":
		return root + ".Hold"
	case p.Doubt == "rerun":
		return root + ".Rerun"
	case p.reconcile == nil:
		return ""
	case p.reconcile.Signature().Recv() == nil:
		return fmt.Sprintf("%s.Reconcile(%s)", root, p.Reconcile)
	default: // a method value could copy the service as it is now
		return fmt.Sprintf("%s.Reconcile(func(%s %s.Context, %s %[1]s.Entry) (%[1]s.Verdict, error) {\nreturn %[5]s.%[6]s(%[2]s, %[4]s)\n})",
			root, locals["ctx"], f.use("context"), locals["doubted"], locals["svc"], p.Reconcile)
	}
}
