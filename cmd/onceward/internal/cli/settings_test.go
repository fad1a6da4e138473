package cli

import (
	"encoding/json"
	"strings"
	"testing"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
)

// stderrOf runs a command line that has no quotes.
func stderrOf(t *testing.T, line string) (code int, stderr string) {
	t.Helper()
	var out, errOut strings.Builder
	return Run(t.Context(), strings.Fields(line), nil, &out, &errOut), errOut.String()
}

func TestEveryDurationFlagTakesDays(t *testing.T) {
	found := 0
	var visit func(*cobra.Command)
	visit = func(cmd *cobra.Command) {
		cmd.LocalFlags().VisitAll(func(flag *pflag.Flag) {
			if flag.Value.Type() != "duration" {
				return
			}
			found++
			if err := flag.Value.Set("7d"); err != nil || !strings.HasPrefix(flag.Value.String(), "168h") {
				t.Errorf("%s --%s 7d: got %s, %v", cmd.CommandPath(), flag.Name, flag.Value, err)
			}
		})
		for _, sub := range cmd.Commands() {
			visit(sub)
		}
	}
	visit(newRootCommand())
	if found == 0 {
		t.Error("no flag is a duration")
	}
}

func TestADurationVariableTakesDays(t *testing.T) {
	t.Setenv("ONCEWARD_TTL", "1d12h")
	flags := newProxyCommand().Flags()
	if err := readEnv(flags); err != nil || flags.Lookup("ttl").Value.String() != "36h" {
		t.Errorf("got %s, %v", flags.Lookup("ttl").Value, err)
	}
}

func TestAnUnknownVariableGetsAWarningWithTheNearestName(t *testing.T) {
	for typo, want := range map[string]string{
		"REQUIRE_KEYS": "REQUIRE_KEY", "REQUIREKEY": "REQUIRE_KEY", "upstream": "UPSTREAM", "TLL": "TTL",
		"SCOPE_HEAD": "SCOPE_HEADER", "ADMIN_TOKN": "ADMIN_TOKEN", "STORE_URL": "STORE", "DRYRUN": "DRY_RUN",
	} {
		t.Run(typo, func(t *testing.T) {
			t.Setenv("ONCEWARD_"+typo, "secret")
			code, got := stderrOf(t, "version")
			if code != exitOK || !strings.Contains(got, "warning: ONCEWARD_"+typo+" ") ||
				!strings.Contains(got, "the nearest is ONCEWARD_"+want) || strings.Contains(got, "secret") {
				t.Errorf("exit code %d: %s", code, got)
			}
		})
	}
}

func TestVariablesThatHaveAUseGetNoWarning(t *testing.T) {
	for name, value := range map[string]string{
		"UPSTREAM": "x", "JSON": "x", "ADMIN_TOKEN": "x", "ENCRYPTION_KEYS": "x", "HASH": "x", "LOGGING": "x", "EMPTY": "",
		"SERVICE_HOST": "x", "ADMIN_SERVICE_PORT_HTTP": "x", "PORT": "tcp://127.0.0.1:80", "PORT_80_TCP_ADDR": "x",
	} {
		t.Setenv("ONCEWARD_"+name, value)
	}
	if code, got := stderrOf(t, "version"); code != exitOK || got != "" {
		t.Errorf("exit code %d: %s", code, got)
	}
}

func TestAScopeThatIsGivenTwiceIsRefused(t *testing.T) {
	for flags, want := range map[string]string{
		"--scope-header X-Tenant --scope-header X-User": "--scope-header is given more than once",
		"--scope-cookie=a --scope-cookie b":             "--scope-cookie is given more than once",
		"--scope-header X-Tenant --scope-header=":       "--scope-header is given more than once",
		"--scope-header X-Tenant --scope-cookie b":      "not both",
	} {
		// The last flag keeps a proxy from starting, should the scope pass.
		code, got := stderrOf(t, "proxy --upstream http://127.0.0.1:1 "+flags+" --journal s3://no")
		if code != exitUsage || !strings.Contains(got, want) || strings.Contains(got, "warning") {
			t.Errorf("%s: exit code %d: %s", flags, code, got)
		}
	}
}

func TestARepeatedFlagGetsAWarningAndItsLastValueCounts(t *testing.T) {
	var out, errOut strings.Builder
	code := Run(t.Context(), strings.Fields("schema --table first sqlite --table=second"), nil, &out, &errOut)
	if code != exitOK || !strings.Contains(out.String(), "second") ||
		errOut.String() != "onceward: warning: --table is given more than once, and only the last counts\n" {
		t.Errorf("exit code %d: %s%s", code, &errOut, &out)
	}
}

func TestOnlyARealRepeatGetsAWarning(t *testing.T) {
	t.Setenv("ONCEWARD_TTL", "1h")
	for flags, warns := range map[string]bool{
		"--skip /a --skip /b": false, "--ttl 2h": false, "--name --wait --wait 1s": false,
		"--require-key --require-key=false": true, "--scope-header A --scope-header A": true,
	} {
		_, got := stderrOf(t, "proxy "+flags)
		if strings.Contains(got, "warning") != warns || !strings.Contains(got, "--upstream is required") {
			t.Errorf("%s: %s", flags, got)
		}
	}
}

func TestAWarningKeepsAJSONLogReadable(t *testing.T) {
	t.Setenv("ONCEWARD_LOG_FORMAT", "json")
	_, got := stderrOf(t, "proxy --ttl 1h --ttl 2h")
	first, _, _ := strings.Cut(got, "\n")
	var line struct{ Level, Msg string }
	if err := json.Unmarshal([]byte(first), &line); err != nil || line.Level != "WARN" || !strings.HasPrefix(line.Msg, "--ttl") {
		t.Errorf("%v: %s", err, got)
	}
}
