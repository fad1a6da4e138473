package decorator

import (
	"fmt"
	"go/types"
	"strconv"
)

// method spells out the parts of one method for the template.
func (f *file) method(s service, m method, locals map[string]string) methodView {
	v := methodView{Method: m.Name()}
	sig, p := m.Signature(), m.plan
	var returns []string
	for r := range sig.Results().Variables() {
		returns = append(returns, f.typ(r.Type()))
	}
	dots := ""
	if sig.Variadic() {
		dots = "..."
	}
	if p == nil {
		names, decls := f.params(sig, locals["d"])
		v.Params, v.Pass, v.Returns = join(decls), join(names)+dots, join(returns)
		return v
	}

	stem := "once" + s.typ.Obj().Name() + m.Name()
	v.Name, v.Options, v.In = strconv.Quote(p.Name), f.options(p, locals), f.scope.fresh(stem+"Args")
	v.HasResult = len(p.results) > 0
	if !p.hasError {
		returns = append(returns, "error")
	}
	names, decls := f.params(sig, locals["d"], locals["out"], locals["key"], locals["err"], f.use("context"), f.use("slices"), v.In)
	v.Params, v.Returns, v.Context = join(decls), join(returns), f.use("context")+".Background()"
	var pass, outs []string
	if p.hasContext {
		v.Context, names, decls = names[0], names[1:], decls[1:]
		pass = append(pass, locals["ctx"])
	}
	for i, arg := range p.args {
		v.ArgTypes = append(v.ArgTypes, f.typ(arg.Type()))
		pass = append(pass, locals["in"]+"."+argField(i))
	}
	last := len(names) - 1
	if sig.Variadic() {
		names[last] = f.use("slices") + ".Concat(" + names[last] + ")" // nil if empty, however it was passed
	}
	v.KeyParams, v.Pack, v.Pass = join(decls), v.In+"{"+join(names)+"}", join(pass)+dots

	switch len(p.results) {
	case 0:
		v.Out = "struct{}"
	case 1:
		v.Out, outs = returns[0], []string{locals["out"]}
	default:
		v.Out, v.OutTypes = f.scope.fresh(stem+"Results"), returns[:len(p.results)]
		for i := range p.results {
			outs = append(outs, fmt.Sprint(locals["out"], ".Result", i))
		}
	}
	v.Unpack = join(append(outs, locals["err"]))
	v.Assign = join(outs)
	if p.hasError {
		v.Assign = v.Unpack
	}
	return v
}

// params keeps the user's parameter names, except for those that are missing or
// that the body needs.
func (f *file) params(sig *types.Signature, reserved ...string) (names, decls []string) {
	taken := scope{}
	for _, name := range reserved {
		taken[name] = true
	}
	for i := range sig.Params().Len() {
		param := sig.Params().At(i)
		name, typ := param.Name(), f.typ(param.Type())
		if name == "" || name == "_" {
			name = fmt.Sprint("arg", i)
		}
		if sig.Variadic() && i == sig.Params().Len()-1 {
			typ = "..." + f.typ(param.Type().(*types.Slice).Elem())
		}
		name = taken.fresh(name)
		names, decls = append(names, name), append(decls, name+" "+typ)
	}
	return names, decls
}
