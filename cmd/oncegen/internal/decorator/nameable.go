package decorator

import (
	"go/types"
	"slices"
)

// unnameable returns a part of t that code in pkg cannot spell, or nil.
func unnameable(t types.Type, pkg *types.Package) types.Type {
	var parts []types.Type
	switch t := t.(type) {
	case *types.Basic:
		if t.Kind() == types.Invalid {
			return t
		}
	case interface {
		Obj() *types.TypeName
		TypeArgs() *types.TypeList
	}:
		if name := t.Obj(); name.Pkg() != nil && name.Pkg() != pkg && !name.Exported() {
			return name.Type()
		}
		parts = slices.Collect(t.TypeArgs().Types())
	case *types.Map:
		parts = []types.Type{t.Key(), t.Elem()}
	case interface{ Elem() types.Type }:
		parts = []types.Type{t.Elem()}
	case *types.Signature:
		parts = []types.Type{t.Params(), t.Results()}
	case *types.Tuple:
		for v := range t.Variables() {
			parts = append(parts, v.Type())
		}
	case *types.Struct:
		for f := range t.Fields() {
			parts = append(parts, f.Type())
		}
	}
	for _, part := range parts {
		if bad := unnameable(part, pkg); bad != nil {
			return bad
		}
	}
	return nil
}
