package decorator

import (
	"go/token"
	"go/types"
)

// note rewrites the plan's note as the arguments of onceward.NoteFields, labelled as the user wrote them.
func (s *scanner) note(at token.Pos, p *plan) {
	var labelled []string
	for _, path := range p.Note {
		switch sel, err := selectPath(p.args, path); {
		case err != nil:
			s.failf(at, "note: %v", err)
		case !showable(sel.typ):
			s.failf(at, "note: %s is a %s, which a note cannot show; name text, a number, a value with a String method, or a list of them",
				path, types.TypeString(sel.typ, types.RelativeTo(s.pkg.Types)))
		default:
			labelled = append(labelled, sel.label+"="+sel.path)
		}
	}
	p.Note = labelled
}

// showable leaves the last word to onceward.Wrap.
func showable(t types.Type) bool {
	if showableAlone(t) {
		return true
	}
	item := itemOf(t)
	return item != nil && showableAlone(item)
}

func showableAlone(t types.Type) bool {
	t = indirect(t)
	_, basic := t.Underlying().(*types.Basic)
	item := itemOf(t)
	return basic || (hasMethod(t, "String") && !types.IsInterface(t)) || (item != nil && types.Identical(item, types.Typ[types.Byte]))
}

// itemOf returns nil unless t is a slice or an array, or points to one.
func itemOf(t types.Type) types.Type {
	switch list := indirect(t).Underlying().(type) {
	case *types.Slice:
		return list.Elem()
	case *types.Array:
		return list.Elem()
	default:
		return nil
	}
}
