package onceward

import (
	"fmt"
	"reflect"

	"github.com/onceward/onceward/internal/value"
)

// NoteFields makes each call's [Note] from these fields of the argument, so that an operator
// can tell whose call a key is. They are named as for [Include], and "user=User.ID" gives one
// a label. The note is no part of the key or the fingerprint.
//
// A note is stored in the clear, even under [Encrypt]. Name no field that holds a secret.
func NoteFields(fields ...string) WrapOption { return noteFields(fields) }

type noteFields []string

func (f noteFields) applyWrap(w *wrapping) {
	w.noting.wanted, w.noting.fields = true, append(w.noting.fields, f...)
}

// noting says how an argument becomes a note.
type noting struct {
	wanted bool
	fields []string
	note   *value.Note // set by compile, if wanted
}

func (n *noting) compile(name string, arg reflect.Type) (err error) {
	if !n.wanted {
		return nil
	}
	if n.note, err = value.NewNote(arg, n.fields, maxText); err != nil {
		return fmt.Errorf("%w for the note of %q: %w", ErrFilter, name, err)
	}
	return nil
}

func (n *noting) text(arg reflect.Value) string {
	if n.note == nil {
		return ""
	}
	return n.note.Text(arg)
}
