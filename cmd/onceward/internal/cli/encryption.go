package cli

import (
	"errors"
	"io/fs"
	"os"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/onceward/onceward"
	"github.com/onceward/onceward/cmd/onceward/internal/keyring"
)

// Keys have no flag, since any user of a machine can read a command line.
const (
	keyFileFlag  = "encryption-key-file"
	keysVariable = "ONCEWARD_ENCRYPTION_KEYS"
)

func addKeyFileFlag(flags *pflag.FlagSet) {
	flags.String(keyFileFlag, "", "`FILE` of keys for stored results, one on each line; the first encrypts (or set "+keysVariable+")")
}

// encryption returns the Guard's option for the keys, if there are any.
func encryption(keys [][]byte) []onceward.Option {
	if keys == nil {
		return nil
	}
	return []onceward.Option{onceward.Encrypt(keys...)}
}

// encryptionKeys returns those that cmd was given.
func encryptionKeys(cmd *cobra.Command) ([][]byte, error) {
	var keys [][]byte
	var err error
	source := keysVariable
	switch file, text := cmd.Flag(keyFileFlag), os.Getenv(keysVariable); {
	case file.Changed && text != "":
		return nil, usageError("give --%s or %s, not both", keyFileFlag, keysVariable)
	case file.Changed:
		source = "--" + keyFileFlag
		keys, err = readKeyFile(file.Value.String())
	case text != "":
		keys, err = keyring.Read(strings.NewReader(text))
	case os.Getenv(strings.TrimSuffix(keysVariable, "S")) != "":
		return nil, usageError("the variable for encryption keys is %s, with an S", keysVariable)
	case slices.Contains(os.Environ(), keysVariable+"="):
		return nil, usageError("%s is empty: give it a key, or unset it to store results in the clear", keysVariable)
	default:
		return nil, nil
	}
	if pathErr, ok := errors.AsType[*fs.PathError](err); ok {
		err = pathErr.Err // the path may be a key, given by mistake
	}
	if err != nil {
		return nil, usageError("%s: %w", source, err)
	}
	return keys, nil
}

func readKeyFile(path string) ([][]byte, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer func() { _ = file.Close() }() // only read
	return keyring.Read(file)
}
