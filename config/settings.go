package config

import (
	"fmt"
	"strings"
	"time"

	"github.com/onceward/onceward"
	"github.com/onceward/onceward/internal/duration"
)

// minLease is the least that [onceward.New] accepts. It is checked here too, so
// that the error can name the key.
const minLease = 10 * time.Millisecond

// A choice is a setting's value.
type choice struct {
	option onceward.Option
	// meaning is comparable, and equal for two spellings such as 60 and 1m.
	meaning any
}

type setting struct {
	name  string
	parse func(text string) (choice, error)
}

var settings = []setting{
	{"hash", parseHash},
	{"ttl", parseTTL},
	{"logging", parseLogging},
	{"lease", parseLease},
	{"wait", parseWait},
}

func settingNamed(name string) (setting, error) {
	var names []string
	for _, s := range settings {
		if s.name == name {
			return s, nil
		}
		names = append(names, s.name)
	}
	return setting{}, fmt.Errorf("unknown setting; the settings are %s", strings.Join(names, ", "))
}

func parseHash(text string) (choice, error) {
	hasher, err := onceward.HasherNamed(text)
	if err != nil {
		return choice{}, err
	}
	return choice{onceward.Hash(hasher), strings.ToLower(text)}, nil
}

// parseLogging takes the words that Spring takes for a boolean.
func parseLogging(text string) (choice, error) {
	switch strings.ToLower(text) {
	case "true", "on", "yes", "1":
		return choice{onceward.LogCalls(true), true}, nil
	case "false", "off", "no", "0":
		return choice{onceward.LogCalls(false), false}, nil
	}
	return choice{}, fmt.Errorf("want true or false, not %q", text)
}

func parseTTL(text string) (choice, error) {
	d, err := parseDuration(text)
	return choice{onceward.TTL(d), max(d, 0)}, err
}

func parseLease(text string) (choice, error) {
	d, err := parseDuration(text)
	if err == nil && d < minLease {
		err = fmt.Errorf("want at least %v, not %q", minLease, text)
	}
	return choice{onceward.Lease(d), d}, err
}

func parseWait(text string) (choice, error) {
	d, err := parseDuration(text)
	if err == nil && d < 0 { // often meant as "no limit", which Wait would take as "do not wait"
		err = fmt.Errorf("want 0 or more, not %q; leave it unset for no limit", text)
	}
	return choice{onceward.Wait(d), d}, err
}

// parseDuration refuses a fraction with no unit: to many people 3.600 is an hour.
func parseDuration(text string) (time.Duration, error) {
	spelt := strings.ToLower(text)
	if strings.Trim(spelt, "+-0123456789") == "" {
		spelt += "s"
	}
	d, err := duration.Parse(spelt)
	if err != nil {
		return 0, fmt.Errorf("want whole seconds or a duration such as 500ms, 5m, 24h or 7d, up to 292 years, not %q", text)
	}
	if d == 0 && strings.ContainsAny(spelt, "123456789") {
		return 0, fmt.Errorf("%q is under a nanosecond, and would count as 0", text)
	}
	return d, nil
}
