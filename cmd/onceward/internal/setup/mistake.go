package setup

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"strings"

	"github.com/onceward/onceward/cmd/onceward/internal/storeurl"
)

// A Mistake is an error in the description of a proxy.
type Mistake struct {
	error
	setting string // the one at fault, if that is known
}

func (m *Mistake) Unwrap() error { return m.error }

// mistake is fmt.Errorf for a fault in the named setting. If that was set in the
// configuration file, the file and the line are later put before the text.
func mistake(setting, format string, args ...any) error {
	return &Mistake{fmt.Errorf(format, args...), setting}
}

// readFile reads the file that a setting names. Its error does not quote the path,
// which may be a secret that was given in place of one.
func readFile(setting, path string) ([]byte, error) {
	data, err := os.ReadFile(path)
	if pathErr, ok := errors.AsType[*fs.PathError](err); ok {
		return nil, mistake(setting, "--%s: %w", setting, pathErr.Err)
	}
	return data, err
}

// origins has one for each setting that was given.
type origins map[string]origin

type origin struct {
	place string   // FILE:LINE, or empty for a flag or a variable
	texts []string // its values
}

// hide removes the password of a URL that was given to the wrong setting.
func (o origin) hide(message string) string { return storeurl.Hide(message, o.texts) }

// given reports whether a setting has been set, for the route or at the top level.
func (r *Route) given(setting string) bool {
	_, ok := r.origins[setting]
	return ok
}

// locate makes a Mistake of any error in the route's settings. It starts with the
// place of the setting at fault, or else with that of the route.
func (r *Route) locate(err error) error {
	if err == nil {
		return nil
	}
	var from origin
	if m, ok := errors.AsType[*Mistake](err); ok {
		from = r.origins[m.setting]
	}
	message := from.hide(strings.TrimPrefix(strings.TrimPrefix(err.Error(), "onceward: "), "oncehttp: "))
	if place := cmp.Or(from.place, r.place); place != "" {
		message = place + ": " + message
	}
	return &Mistake{error: errors.New(message)}
}
