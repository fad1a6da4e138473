package setup

import (
	"testing"

	"github.com/spf13/pflag"

	"github.com/onceward/onceward/cmd/onceward/internal/baseline"
	"github.com/onceward/onceward/cmd/onceward/internal/flagtype"
)

// fileKeys has a line for each key in set, and for each form that its value can take.
func fileKeys(parent string, set *pflag.FlagSet) (lines []string) {
	set.VisitAll(func(flag *pflag.Flag) {
		key := parent + flag.Name
		switch value := flag.Value.(type) {
		case *flagtype.Choice:
			for _, choice := range value.Choices {
				lines = append(lines, key+" can be "+choice)
			}
		case *senderValue:
			lines = append(lines, key+" is string")
			lines = append(lines, fileKeys(key+".", value.parts().FlagSet)...)
		default:
			lines = append(lines, key+" is "+value.Type())
		}
	})
	return lines
}

func TestTheFilesKeysMatchTheirBaseline(t *testing.T) {
	p := newProxy()
	_, route := newRoute(&p.Top)
	baseline.Check(t, "../../../../api/config-keys.txt", append(fileKeys("", p.flags), fileKeys("routes[].", route)...))
}
