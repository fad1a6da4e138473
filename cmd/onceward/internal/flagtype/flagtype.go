// Package flagtype has the kinds of value that flags take, beyond those of pflag.
package flagtype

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

// A Size is a number of bytes, such as 10MiB.
type Size int64

// Type names the kind of value in the help.
func (*Size) Type() string { return "size" }

func (s *Size) String() string {
	return strings.NewReplacer(".0 ", "", " ", "").Replace(humanize.IBytes(uint64(max(*s, 0))))
}

// Set implements pflag.Value. Its error does not quote the text.
func (s *Size) Set(text string) error {
	n, err := humanize.ParseBytes(text)
	if err != nil || n == 0 || n > math.MaxInt64 {
		return errors.New("want a size above zero, such as 512KiB or 10MiB")
	}
	*s = Size(n)
	return nil
}

var errDuration = errors.New("want a duration such as 500ms, 30s, 5m, 24h or 7d")

// A Duration is a duration that is not negative.
type Duration time.Duration

// Type names the kind of value in the help.
func (*Duration) Type() string { return "duration" }

func (d *Duration) String() string {
	switch d := time.Duration(*d); {
	case d == 0:
		return "0"
	case d%time.Hour == 0:
		return fmt.Sprintf("%.0fh", d.Hours())
	case d == time.Minute:
		return "60s"
	default:
		return d.String()
	}
}

// Set implements pflag.Value. Its error does not quote the text.
func (d *Duration) Set(text string) error {
	parsed, err := duration.Parse(text)
	if err != nil || parsed < 0 {
		return errDuration
	}
	*d = Duration(parsed)
	return nil
}

// An Age is pflag's own duration, with days.
type Age time.Duration

// Type names the kind of value in the help.
func (*Age) Type() string { return "duration" }

func (a *Age) String() string { return time.Duration(*a).String() }

// Set implements pflag.Value. Its error does not quote the text.
func (a *Age) Set(text string) error {
	parsed, err := duration.Parse(text)
	if err != nil {
		return errDuration
	}
	*a = Age(parsed)
	return nil
}

// A Choice is one of a few words.
type Choice struct {
	Value   string
	Choices []string
}

// Type names the kind of value in the help.
func (c *Choice) Type() string { return strings.Join(c.Choices, "|") }

func (c *Choice) String() string { return c.Value }

// Set implements pflag.Value. Its error does not quote the text.
func (c *Choice) Set(text string) error {
	if !slices.Contains(c.Choices, text) {
		return fmt.Errorf("want one of %s", strings.Join(c.Choices, ", "))
	}
	c.Value = text
	return nil
}
