package decorator

import (
	"go/types"
	"reflect"
	"slices"
)

func indirect(t types.Type) types.Type {
	for {
		p, ok := types.Unalias(t).(*types.Pointer)
		if !ok {
			return types.Unalias(t)
		}
		t = p.Elem()
	}
}

// structOf returns the struct that t is or points to, or nil.
func structOf(t types.Type) *types.Struct {
	s, _ := indirect(t.Underlying()).Underlying().(*types.Struct)
	return s
}

func hasMethod(t types.Type, name string) bool {
	obj, _, _ := types.LookupFieldOrMethod(t, true, nil, name)
	_, ok := obj.(*types.Func)
	return ok
}

// visibleFields lists the fields that a selector on t reaches, promoted ones too.
func visibleFields(t types.Type) (fields []*types.Var) {
	queue := []*types.Struct{structOf(t)}
	for i := 0; i < len(queue) && queue[0] != nil; i++ {
		for f := range queue[i].Fields() {
			if obj, _, _ := types.LookupFieldOrMethod(queue[0], true, f.Pkg(), f.Name()); obj == f {
				fields = append(fields, f)
			}
			if s := structOf(f.Type()); f.Embedded() && s != nil && !slices.Contains(queue, s) {
				queue = append(queue, s)
			}
		}
	}
	return fields
}

// A search looks for funcs and channels. Where a type may be acceptable it says
// nothing, and leaves the last word to onceward.Wrap.
type search struct {
	opaque []string // methods with which a type answers for its own contents
	enter  func(field *types.Var, tag string) bool
	skip   []string
}

var resultSearch = search{
	opaque: []string{"MarshalJSON", "MarshalText", "MarshalBinary", "GobEncode"},
	enter: func(f *types.Var, tag string) bool {
		return f.Exported() && reflect.StructTag(tag).Get("json") != "-"
	},
}

func keySearch(home *types.Package, excluded []string) search {
	return search{
		opaque: []string{"IdempotencyKey"},
		enter:  func(f *types.Var, _ string) bool { return f.Exported() || f.Pkg() == home && f.Name() != "_" },
		skip:   excluded,
	}
}

// find returns a func or channel type within t, which lies at path, or nil.
func (s search) find(t types.Type, path string) types.Type {
	seen := map[types.Type]bool{}
	var walk func(types.Type, string) types.Type
	walk = func(t types.Type, path string) types.Type {
		if seen[t] || slices.Contains(s.skip, path) || slices.ContainsFunc(s.opaque, func(m string) bool { return hasMethod(t, m) }) {
			return nil
		}
		seen[t] = true
		switch u := t.Underlying().(type) {
		case *types.Signature, *types.Chan:
			return u
		case interface{ Elem() types.Type }:
			return walk(u.Elem(), path)
		case *types.Struct:
			for i := range u.NumFields() {
				if f := u.Field(i); s.enter(f, u.Tag(i)) {
					if bad := walk(f.Type(), path+"."+f.Name()); bad != nil {
						return bad
					}
				}
			}
		}
		return nil
	}
	return walk(t, path)
}
