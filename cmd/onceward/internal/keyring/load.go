package keyring

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"slices"
	"strings"
)

// Keys come from the file that Flag names, or from Variable. They have no flag of
// their own, since any user of a machine can read a command line.
const (
	Flag     = "encryption-key-file"
	Variable = "ONCEWARD_ENCRYPTION_KEYS"
	Usage    = "`FILE` of keys for stored results, one on each line; the first encrypts (or set " + Variable + ")"
)

// Load returns the keys that a command was given, or nil.
func Load(file string, hasFile bool) ([][]byte, error) {
	var keys [][]byte
	var err error
	source := Variable
	switch text := os.Getenv(Variable); {
	case hasFile && text != "":
		return nil, fmt.Errorf("give --%s or %s, not both", Flag, Variable)
	case hasFile:
		source = "--" + Flag
		keys, err = readKeyFile(file)
	case text != "":
		keys, err = Read(strings.NewReader(text))
	case os.Getenv(strings.TrimSuffix(Variable, "S")) != "":
		return nil, fmt.Errorf("the variable for encryption keys is %s, with an S", Variable)
	case slices.Contains(os.Environ(), Variable+"="):
		return nil, fmt.Errorf("%s is empty: give it a key, or unset it to store results in the clear", Variable)
	default:
		return nil, nil
	}
	if pathErr, ok := errors.AsType[*fs.PathError](err); ok {
		err = pathErr.Err // the path may be a key, given by mistake
	}
	if err != nil {
		return nil, fmt.Errorf("%s: %w", source, err)
	}
	return keys, nil
}

func readKeyFile(path string) ([][]byte, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer func() { _ = file.Close() }() // only read
	return Read(file)
}
