package setup

import (
	"log/slog"
	"strings"
	"testing"
)

func TestScopeThatCanBeRefreshedGetsAWarning(t *testing.T) {
	for _, c := range []struct {
		header, cookie string
		warned         bool
	}{{"authorization", "", true}, {"X-Auth-Token", "", true}, {"", "sid", true}, {"X-Tenant", "", false}, {"", "", false}} {
		var log strings.Builder
		flags := callerSettings{scopeHeader: c.header, scopeCookie: c.cookie}
		flags.warnOfChangingScope(slog.New(slog.NewTextHandler(&log, nil)))
		if strings.Contains(log.String(), "runs a second time") != c.warned {
			t.Errorf("%+v logged %q", c, &log)
		}
	}
}

func FuzzSourceWithAFirstPartIsAccepted(f *testing.F) {
	for _, rest := range []string{"", "a+b", "a+scope", "+json:", "a+header:b+"} {
		f.Add(rest)
	}
	f.Fuzz(func(t *testing.T, rest string) {
		if _, ok := parseSource("json:" + rest); !ok {
			t.Errorf("json:%s was refused", rest)
		}
		if _, ok := parseSource("xml:" + rest); ok {
			t.Errorf("xml:%s was accepted", rest)
		}
	})
}
