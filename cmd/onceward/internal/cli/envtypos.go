package cli

import (
	"fmt"
	"os"
	"regexp"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/onceward/onceward/cmd/onceward/internal/setup"
	"github.com/onceward/onceward/cmd/onceward/internal/spelling"
	"github.com/onceward/onceward/internal/operator/keys"
)

// notOurs matches the variables that others read or set under our prefix: those of
// package config, and those that Kubernetes makes for a service named onceward.
var notOurs = regexp.MustCompile(`^ONCEWARD_(HASH|LOGGING)=|^\w+_(SERVICE_(HOST|PORT)|PORT_\d+_|PORT=tcp://)`)

// unknownVariables returns a warning for each variable with our prefix that no
// command reads. One environment often serves several commands.
func unknownVariables(root *cobra.Command) (warnings []string) {
	known := append(variablesOf(root), keysVariable, setup.TokenVariable)
	for _, entry := range slices.Sorted(slices.Values(os.Environ())) {
		name, value, _ := strings.Cut(entry, "=")
		if !strings.HasPrefix(name, envPrefix) || value == "" || slices.Contains(known, name) || notOurs.MatchString(entry) {
			continue
		}
		warnings = append(warnings, fmt.Sprintf("%s is not a variable that onceward reads; the nearest is %s",
			keys.Printable(name), spelling.Nearest(strings.ToUpper(name), known)))
	}
	return warnings
}

// variablesOf returns those that set a flag of cmd, or of a command below it.
func variablesOf(cmd *cobra.Command) (names []string) {
	cmd.LocalFlags().VisitAll(func(flag *pflag.Flag) {
		if name, ok := variableFor(flag); ok {
			names = append(names, name)
		}
	})
	for _, sub := range cmd.Commands() {
		names = append(names, variablesOf(sub)...)
	}
	return names
}
