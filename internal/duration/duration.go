// Package duration reads the lengths of time that people write in settings.
package duration

import (
	"fmt"
	"math"
	"regexp"
	"time"
)

// withDays splits text such as -1d12h into its sign, its days and the rest.
var withDays = regexp.MustCompile(`^([+-]?)([0-9.]+)d([0-9.].*)?$`)

// Parse is [time.ParseDuration] with one more unit, which must come first: a
// "d" is 24 hours, as in 7d or 1d12h.
func Parse(text string) (time.Duration, error) {
	parts := withDays.FindStringSubmatch(text)
	if parts == nil {
		return time.ParseDuration(text)
	}
	sign, days, rest := parts[1], parts[2], parts[3]
	asHours, daysErr := time.ParseDuration(days + "h")
	more, restErr := time.ParseDuration("0s" + rest)
	if daysErr != nil || restErr != nil || asHours > (math.MaxInt64-more)/24 {
		return 0, fmt.Errorf("invalid duration %q", text)
	}
	if sign == "-" {
		return -(24*asHours + more), nil
	}
	return 24*asHours + more, nil
}
