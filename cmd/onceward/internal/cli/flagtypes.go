package cli

import (
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/dustin/go-humanize"

	"github.com/onceward/onceward/internal/duration"
)

// A sizeFlag is a number of bytes, such as 10MiB.
type sizeFlag int64

func (*sizeFlag) Type() string { return "size" }

func (s *sizeFlag) String() string {
	return strings.NewReplacer(".0 ", "", " ", "").Replace(humanize.IBytes(uint64(max(*s, 0))))
}

func (s *sizeFlag) Set(text string) error {
	n, err := humanize.ParseBytes(text)
	if err != nil || n == 0 || n > math.MaxInt64 {
		return errors.New("want a size above zero, such as 512KiB or 10MiB")
	}
	*s = sizeFlag(n)
	return nil
}

var errDuration = errors.New("want a duration such as 500ms, 30s, 5m, 24h or 7d")

// A durationFlag is a duration that is not negative.
type durationFlag struct{ time.Duration }

func (*durationFlag) Type() string { return "duration" }

func (d *durationFlag) String() string {
	switch {
	case d.Duration == 0:
		return "0"
	case d.Duration%time.Hour == 0:
		return fmt.Sprintf("%.0fh", d.Hours())
	case d.Duration == time.Minute:
		return "60s"
	default:
		return d.Duration.String()
	}
}

func (d *durationFlag) Set(text string) error {
	parsed, err := duration.Parse(text)
	if err != nil || parsed < 0 {
		return errDuration
	}
	d.Duration = parsed
	return nil
}

// An ageFlag is pflag's own duration, with days.
type ageFlag time.Duration

func (*ageFlag) Type() string     { return "duration" }
func (a *ageFlag) String() string { return time.Duration(*a).String() }

func (a *ageFlag) Set(text string) error {
	parsed, err := duration.Parse(text)
	if err != nil {
		return errDuration
	}
	*a = ageFlag(parsed)
	return nil
}

// A choiceFlag is one of a few words.
type choiceFlag struct {
	value   string
	choices []string
}

func (c *choiceFlag) Type() string   { return strings.Join(c.choices, "|") }
func (c *choiceFlag) String() string { return c.value }

func (c *choiceFlag) Set(text string) error {
	if !slices.Contains(c.choices, text) {
		return fmt.Errorf("want one of %s", strings.Join(c.choices, ", "))
	}
	c.value = text
	return nil
}
