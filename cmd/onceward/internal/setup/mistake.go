package setup

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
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

// origins say where each setting that was given comes from: FILE:LINE, or "" for a flag or a variable.
type origins map[string]string

// given reports whether a setting has been set, for the route or at the top level.
func (r *Route) given(setting string) bool {
	_, ok := r.origins[setting]
	return ok
}

// locate makes a Mistake of any error in the route's settings.
func (r *Route) locate(err error) error {
	if err == nil {
		return nil
	}
	return &Mistake{error: err}
}
