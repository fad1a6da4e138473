package cli

import (
	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/onceward/onceward"
	"github.com/onceward/onceward/cmd/onceward/internal/keyring"
)

const keyFileFlag, keysVariable = keyring.Flag, keyring.Variable

func addKeyFileFlag(flags *pflag.FlagSet) { flags.String(keyFileFlag, "", keyring.Usage) }

// encryption returns the Guard's option for the keys, if there are any.
func encryption(keys [][]byte) []onceward.Option {
	if keys == nil {
		return nil
	}
	return []onceward.Option{onceward.Encrypt(keys...)}
}

// encryptionKeys returns those that cmd was given.
func encryptionKeys(cmd *cobra.Command) ([][]byte, error) {
	file := cmd.Flag(keyFileFlag)
	keys, err := keyring.Load(file.Value.String(), file.Changed)
	if err != nil {
		return nil, usageError("%w", err)
	}
	return keys, nil
}
