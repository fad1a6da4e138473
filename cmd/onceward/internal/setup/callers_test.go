package setup

import (
	"log/slog"
	"strings"
	"testing"
)

func TestScopeThatCanBeRefreshedGetsAWarning(t *testing.T) {
	for text, warned := range map[string]bool{
		"header:authorization": true, "header:X-Auth-Token": true, "cookie:sid": true, "jwt:jti": true,
		"header:X-Tenant": false, "jwt:sub": false, "cert": false,
	} {
		parts, err := (&callerSettings{scope: []string{text}}).scopeParts()
		var log strings.Builder
		warnOfChangingScope(slog.New(slog.NewTextHandler(&log, nil)), parts)
		if err != nil || strings.Contains(log.String(), "runs a second time") != warned {
			t.Errorf("%s logged %q (error %v)", text, &log, err)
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
