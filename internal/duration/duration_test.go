package duration

import (
	"strings"
	"testing"
	"time"
)

const day = 24 * time.Hour

func TestADayIs24Hours(t *testing.T) {
	for text, want := range map[string]time.Duration{
		"7d": 7 * day, "0d": 0, "1.5d": 36 * time.Hour, "1d12h30m": 36*time.Hour + 30*time.Minute,
		"+1d": day, "-1d1h": -25 * time.Hour, "106751d23h": 106751*day + 23*time.Hour, "90m": 90 * time.Minute,
	} {
		if got, err := Parse(text); got != want || err != nil {
			t.Errorf("%s: got %v, %v; want %v", text, got, err, want)
		}
	}
}

func TestMalformedAndOverflowingDaysAreRefused(t *testing.T) {
	for text := range strings.FieldsSeq("d .d 1..d 7days 7D 1d5 1d0 1d-1h 1d1d 1h1d --1d 106752d 106751d24h 213504d") {
		if got, err := Parse(text); err == nil {
			t.Errorf("%s: got %v", text, got)
		}
	}
}

func FuzzParseOnlyAddsToGo(f *testing.F) {
	for _, text := range []string{"7d", "-1.5d3m", "1h30m", "106751d23h47m"} {
		f.Add(text)
	}
	f.Fuzz(func(t *testing.T, text string) {
		got, err := Parse(text)
		if want, goErr := time.ParseDuration(text); goErr == nil && (err != nil || got != want) {
			t.Errorf("got %v, %v; Go reads %v", got, err, want)
		}
		if negative := strings.HasPrefix(text, "-"); got != 0 && negative != (got < 0) {
			t.Errorf("got %v, which has the wrong sign", got)
		}
	})
}
