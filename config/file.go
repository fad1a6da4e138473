package config

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/onceward/onceward"
)

var prefixes = []string{"onceward.", "io.github.vitorcezli.idempotence."}

// An assignment is a property that sets one of the settings.
type assignment struct {
	property
	choice
	setting string
}

func fromFile(path string) ([]onceward.Option, error) {
	text, err := readText(path)
	if err != nil {
		return nil, err
	}
	var errs []error
	report := func(p property, err error) {
		errs = append(errs, fmt.Errorf("%s:%d: %q: %w", path, p.line, p.key, err))
	}

	var found []assignment
	for p := range parseProperties(text) {
		name, ours := cutPrefix(p.key)
		if !ours {
			continue
		}
		c, err := choose(name, p)
		if err != nil {
			report(p, err)
			continue
		}
		// As in Java, a key that is repeated exactly has its last value.
		found = slices.DeleteFunc(found, func(a assignment) bool { return a.key == p.key })
		found = append(found, assignment{p, c, name})
	}

	var opts []onceward.Option
	first := map[string]assignment{}
	for _, a := range found {
		if other, seen := first[a.setting]; !seen {
			first[a.setting] = a
			opts = append(opts, a.option)
		} else if a.meaning != other.meaning {
			report(a.property, fmt.Errorf("is %q, but %q on line %d is %q; keep one", a.value, other.key, other.line, other.value))
		}
	}
	return opts, errors.Join(errs...)
}

func cutPrefix(key string) (name string, ours bool) {
	for _, prefix := range prefixes {
		if name, ok := strings.CutPrefix(strings.ToLower(key), prefix); ok {
			return name, true
		}
	}
	return "", false
}

func choose(name string, p property) (choice, error) {
	if p.err != nil {
		return choice{}, p.err
	}
	if p.laterDocument {
		return choice{}, errors.New("Spring profiles are not supported; put the key before the first #---") //nolint:staticcheck // Spring is a name.
	}
	s, err := settingNamed(name)
	if err != nil {
		return choice{}, err
	}
	return s.parse(p.value)
}
