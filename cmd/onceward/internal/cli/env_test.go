package cli

import (
	"strings"
	"testing"

	"github.com/spf13/cobra"
)

func TestVariableSetsAFlagUnlessGivenOrOptedOut(t *testing.T) {
	cmd := &cobra.Command{}
	flags := cmd.Flags()
	unset, given := flags.String("two-words", "", ""), flags.String("given", "", "")
	empty, all := flags.String("empty", "default", ""), flags.Bool("all", false, "")
	noEnv(cmd, "all")
	for name, value := range map[string]string{"TWO_WORDS": "env", "GIVEN": "env", "EMPTY": "", "ALL": "true"} {
		t.Setenv("ONCEWARD_"+name, value)
	}
	if err := flags.Parse([]string{"--given", "flag"}); err != nil {
		t.Fatal(err)
	}
	if err := readEnv(flags); err != nil {
		t.Fatal(err)
	}
	if *unset != "env" || *given != "flag" || *empty != "default" || *all {
		t.Errorf("got %q, %q, %q and %t; want env, flag, default and false", *unset, *given, *empty, *all)
	}
}

func TestBadVariableIsNamed(t *testing.T) {
	t.Setenv("ONCEWARD_WEBHOOK_TTL", "soon")
	var out strings.Builder
	code := Run(t.Context(), []string{"proxy"}, nil, &out, &out)
	if code != exitUsage || !strings.HasPrefix(out.String(), "onceward: ONCEWARD_WEBHOOK_TTL: ") {
		t.Errorf("exit code %d: %s", code, &out)
	}
}
