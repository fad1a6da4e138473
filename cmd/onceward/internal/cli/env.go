package cli

import (
	"errors"
	"os"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
)

const envPrefix = "ONCEWARD_"

// noEnvAnnotation marks a flag that has no variable.
const noEnvAnnotation = "onceward_no_env"

// noEnv keeps the named flags of cmd from being read from the environment. It is
// for flags, such as --all, that a forgotten variable must not set.
func noEnv(cmd *cobra.Command, names ...string) {
	for _, name := range names {
		flag := cmd.Flag(name)
		if flag.Annotations == nil {
			flag.Annotations = map[string][]string{}
		}
		flag.Annotations[noEnvAnnotation] = []string{"true"}
	}
}

// variableFor returns the name of the variable that sets flag, if one does.
func variableFor(flag *pflag.Flag) (name string, ok bool) {
	_, optedOut := flag.Annotations[noEnvAnnotation]
	_, builtIn := flag.Annotations[cobra.FlagSetByCobraAnnotation]
	return envPrefix + strings.ToUpper(strings.ReplaceAll(flag.Name, "-", "_")), !optedOut && !builtIn
}

// readEnv sets each flag that the command line left out from its variable. An
// empty variable counts as unset.
func readEnv(flags *pflag.FlagSet) error {
	var errs []error
	flags.VisitAll(func(flag *pflag.Flag) {
		name, ok := variableFor(flag)
		value := os.Getenv(name)
		if flag.Changed || !ok || value == "" {
			return
		}
		if err := flags.Set(flag.Name, value); err != nil {
			errs = append(errs, usageError("%s: %w", name, err))
		}
	})
	return errors.Join(errs...)
}
