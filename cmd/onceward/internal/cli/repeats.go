package cli

import (
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/spf13/pflag"
)

// checkRepeats finds the flags that take one value and that args give several, of
// which only the last counts. That is a warning, and for a scope an error: callers
// whom only the lost scope tells apart would get each other's responses.
func checkRepeats(flags *pflag.FlagSet, args []string) (warnings []string, err error) {
	given := valuesGiven(flags, args)
	flags.Visit(func(flag *pflag.Flag) {
		_, isList := flag.Value.(pflag.SliceValue)
		values := given[flag.Name]
		switch {
		case isList || len(values) < 2:
		case strings.HasPrefix(flag.Name, "scope-") && len(slices.Compact(values)) > 1:
			err = usageError("--%s is given more than once, and there is only one scope: name one that tells every caller apart", flag.Name)
		default: // the values can be secrets
			warnings = append(warnings, fmt.Sprintf("--%s is given more than once, and only the last counts", flag.Name))
		}
	})
	return warnings, err
}

// valuesGiven parses args once more and sets nothing, since a flag keeps only its last value.
func valuesGiven(flags *pflag.FlagSet, args []string) map[string][]string {
	again := pflag.NewFlagSet("", pflag.ContinueOnError)
	again.SetOutput(io.Discard)
	again.AddFlagSet(flags)
	given := map[string][]string{}
	_ = again.ParseAll(args, func(flag *pflag.Flag, value string) error { // cobra has reported any mistake
		given[flag.Name] = append(given[flag.Name], value)
		return nil
	})
	return given
}
