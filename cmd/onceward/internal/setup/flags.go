package setup

import (
	"time"

	"github.com/spf13/pflag"

	"github.com/onceward/onceward/cmd/onceward/internal/flagtype"
)

// flags is where settings are registered.
type flags struct{ *pflag.FlagSet }

const reloadedAnnotation = "onceward_reloaded"

// reloaded marks process-wide settings that name a file which each reload reads. The others need a restart.
func (f flags) reloaded(names ...string) {
	for _, name := range names {
		f.Lookup(name).Annotations = map[string][]string{reloadedAnnotation: {}}
	}
}

func (f flags) duration(d *time.Duration, name string, value time.Duration, usage string) {
	*d = value
	f.Var((*flagtype.Duration)(d), name, usage)
}

func (f flags) size(bytes *int64, name string, value int64, usage string) {
	*bytes = value
	f.Var((*flagtype.Size)(bytes), name, usage)
}

func (f flags) choice(c *flagtype.Choice, name, value, usage string, choices ...string) {
	*c = flagtype.Choice{Value: value, Choices: choices}
	f.Var(c, name, usage)
}
