package config_test

import (
	"bytes"
	"context"
	"errors"
	"log/slog"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/onceward/onceward"
	"github.com/onceward/onceward/config"
	"github.com/onceward/onceward/store/memstore"
)

const spring = "io.github.vitorcezli.idempotence."

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func load(t *testing.T, text string) ([]onceward.Option, error) {
	t.Helper()
	path := filepath.Join(t.TempDir(), "app.properties")
	must(t, os.WriteFile(path, []byte(text), 0o600))
	return config.Load(path)
}

func guard(t *testing.T, text string, more ...onceward.Option) (*onceward.Guard, onceward.Store) {
	t.Helper()
	opts, err := load(t, text)
	must(t, err)
	store := memstore.New()
	g, err := onceward.New(store, append(opts, more...)...)
	must(t, err)
	t.Cleanup(func() { must(t, g.Shutdown(context.Background())) })
	return g, store
}

func nothing(context.Context) (int, error) { return 0, nil }

func storedTTL(t *testing.T, text string, opts ...onceward.CallOption) time.Duration {
	t.Helper()
	g, store := guard(t, text)
	_, err := onceward.Do(t.Context(), g, "op", "k", nothing, opts...)
	must(t, err)
	rec, err := store.Get(t.Context(), "op", "k")
	must(t, err)
	return rec.TTL
}

func utf16LE(ascii string) string { return strings.Join(strings.Split(ascii, ""), "\x00") + "\x00" }

func TestAFileReadsTheSameHoweverItIsSaved(t *testing.T) {
	for name, text := range map[string]string{
		"plain":           "onceward.ttl=60\n",
		"Spring":          spring + "ttl=60",
		"duration":        "onceward.ttl=1m",
		"CRLF":            "a=b\r\nonceward.ttl=60\r\n",
		"CR":              "a=b\ronceward.ttl=60\r",
		"BOM":             "\ufeffonceward.ttl=60",
		"joined files":    "a=b\n\ufeffonceward.ttl=60",
		"Latin-1":         "name=Jos\xe9\nonceward.ttl=60",
		"spaces":          " \tonceward.ttl \t= 60 \t\n",
		"no-break spaces": "\u00a0 onceward.ttl\u00a0=\u00a060\u00a0",
		"case":            "Onceward.TTL=60S",
		"colon":           "onceward.ttl: 60",
		"continued":       "onceward.t\\\r\n  tl=6\\\r\n  0\\",
		"comments":        "# path\\\nonceward.ttl=60\n!onceward.ttl=5",
		"in a value":      "onceward.ttl=60\r\nhelp=try \\\r\n onceward.ttl=5",
		"odd neighbours":  "a=${a}\nb=${\n=x\ndir=C:\\users\\\\\nonceward.ttl=60\noncewardly.ttl=5\nlast=\\",
		"repeated":        "onceward.ttl=5\nonceward.ttl=60",
		"agreeing":        "onceward.ttl=1m\n" + spring + "ttl=60",
	} {
		t.Run(name, func(t *testing.T) {
			if got := storedTTL(t, text); got != time.Minute {
				t.Errorf("ttl = %v, want 1m", got)
			}
		})
	}
}

func TestATimeCanBeInDays(t *testing.T) {
	if got := storedTTL(t, "onceward.ttl=7d"); got != 7*24*time.Hour {
		t.Errorf("the file's ttl = %v", got)
	}
	t.Setenv("ONCEWARD_TTL", "1d12h")
	if got := storedTTL(t, ""); got != 36*time.Hour {
		t.Errorf("the variable's ttl = %v", got)
	}
}

func TestMistakesAreNamed(t *testing.T) {
	for text, want := range map[string]string{
		"\nonceward.tll=60":                   `app.properties:2: "onceward.tll": unknown setting; the settings are hash, ttl, logging, lease, wait`,
		spring + "loging=true":                "unknown setting",
		"onceward.ttl=":                       "want whole seconds",
		"onceward.ttl=3.600":                  `not "3.600"`,
		"onceward.ttl=${TTL}":                 `not "${TTL}"`,
		"onceward.ttl=99999999999":            "292 years",
		"onceward.ttl=\\u6":                   "four hex digits",
		"onceward.lease=0":                    "at least 10ms",
		"onceward.wait=-1":                    "0 or more",
		"onceward.logging=maybe":              "true or false",
		"onceward.hash=md5":                   "toString",
		"onceward.ttl=1\nonceward.TTL=2":      `"onceward.ttl" on line 1 is "1"`,
		"onceward.ttl=1\n" + spring + "ttl=2": "keep one",
		"a=b\n#---\nonceward.ttl=1":           "profiles",
		utf16LE("onceward.ttl=60"):            "save it as UTF-8",
		strings.Repeat("#", 1<<20+1):          "over 1 MiB",
	} {
		if opts, err := load(t, text); err == nil || opts != nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%.40q: got %v, want an error with %q", text, err, want)
		}
	}
}

func TestErrorsKeepTheirCause(t *testing.T) {
	if _, err := load(t, "onceward.hash=md5"); !errors.Is(err, onceward.ErrHashStrategy) {
		t.Errorf("file: %v", err)
	}
	if _, err := config.Load(filepath.Join(t.TempDir(), "none")); !errors.Is(err, os.ErrNotExist) {
		t.Errorf("missing file: %v", err)
	}
	t.Setenv("ONCEWARD_HASH", "md5")
	if _, err := config.FromEnv(); !errors.Is(err, onceward.ErrHashStrategy) || !strings.HasPrefix(err.Error(), "ONCEWARD_HASH: ") {
		t.Errorf("variable: %v", err)
	}
}

func TestACallBeatsTheEnvironmentWhichBeatsTheFile(t *testing.T) {
	t.Setenv("ONCEWARD_UPSTREAM", "for the proxy")
	for value, want := range map[string]time.Duration{"": time.Minute, "5": 5 * time.Second, "0": 0, "-1": 0} {
		t.Setenv("ONCEWARD_TTL", value+" ")
		if got := storedTTL(t, "onceward.ttl=60"); got != want {
			t.Errorf("ONCEWARD_TTL=%q: ttl = %v, want %v", value, got, want)
		}
		if got := storedTTL(t, "onceward.ttl=60", onceward.TTL(time.Hour)); got != time.Hour {
			t.Errorf("ONCEWARD_TTL=%q: the call's ttl became %v", value, got)
		}
	}
}

func TestLoggingTellsOfCallsOnlyWhenOn(t *testing.T) {
	for value, want := range map[string]bool{"TRUE": true, "off": false} {
		var out bytes.Buffer
		g, _ := guard(t, spring+"logging="+value, onceward.Logger(slog.New(slog.NewTextHandler(&out, nil))))
		_, err := onceward.Do(t.Context(), g, "welcome", "k", nothing)
		must(t, err)
		if strings.Contains(out.String(), "welcome") != want {
			t.Errorf("logging=%s logged %q", value, &out)
		}
	}
}

func TestLeaseAndWaitReachTheGuard(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		g, store := guard(t, "onceward.lease=90\nonceward.wait=7", onceward.ExpireDoubt(time.Hour))
		_, err := onceward.Do(t.Context(), g, "op", "k", func(ctx context.Context) (int, error) {
			claim, err := store.Get(ctx, "op", "k")
			if lease := claim.TTL - time.Hour; lease != 90*time.Second {
				t.Errorf("lease = %v", lease)
			}
			start := time.Now()
			if _, err := onceward.Do(t.Context(), g, "op", "k", nothing); !errors.Is(err, onceward.ErrInProgress) || time.Since(start) != 7*time.Second {
				t.Errorf("a duplicate got %v after %v", err, time.Since(start))
			}
			return 0, err
		})
		must(t, err)
	})
}
