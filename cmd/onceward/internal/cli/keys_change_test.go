package cli

import (
	"context"
	"net/http"
	"strings"
	"testing"

	"github.com/onceward/onceward"
	"github.com/onceward/onceward/internal/operator/keys"
)

func TestKeysResolvedAsHappenedReplayTheGivenResponse(t *testing.T) {
	s := newShop(t)
	s.doubt("k", "alice")
	s.doubt("piped", "")
	s.keys(0, "resolve", "k", "--happened", "--status", "202", "--body", `{"id":7}`, "--header", "location: /orders/7,8")
	w := s.post("k", "alice")
	if w.Code != http.StatusAccepted || w.Body.String() != `{"id":7}` ||
		w.Header().Get("Content-Type") != "application/json" || w.Header().Get("Location") != "/orders/7,8" {
		t.Errorf("the retry got %d %v %s", w.Code, w.Header(), w.Body)
	}
	s.keys(0, "resolve", "piped", "--happened", "--status", "200", "--body-file", "-")
	if w := s.post("piped", ""); w.Body.String() != "from stdin" || w.Header().Get("Content-Type") == "application/json" {
		t.Errorf("the retry got %v %s", w.Header(), w.Body)
	}
	if s.runs != 2 {
		t.Errorf("two keys ran %d times", s.runs)
	}
}

func TestKeysRunAgainOnceForgottenOrResolvedAsNotHappened(t *testing.T) {
	s := newShop(t)
	s.doubt("doubted", "")
	s.post("done", "")
	s.keys(0, "resolve", "doubted", "--did-not-happen")
	s.keys(0, "forget", "done")
	s.post("doubted", "")
	s.post("done", "")
	if s.runs != 4 {
		t.Errorf("%d runs, want 4", s.runs)
	}
}

func TestKeysResolveRefusesTheWrongSortOfVerdict(t *testing.T) {
	s := newShop(t)
	s.doubt("request", "")
	s.begin("call").Doubt("timed out")
	s.says(1, strings.Fields("resolve request --happened --result 1"), "use --status")
	s.says(1, strings.Fields("resolve call --happened --status 200 --dry-run"), "use --result")
	s.says(1, strings.Fields("resolve call --happened --status 200"), "use --result")
	s.lists("call request", "--state", "in-doubt")

	s.keys(0, "resolve", "call", "--happened", "--result", "42")
	got, err := onceward.Do(t.Context(), s.guard, "charge", "call", func(context.Context) (int, error) { return 0, nil })
	if got != 42 || err != nil {
		t.Errorf("the replay got %d, %v", got, err)
	}
}

func TestKeysChangeNoneOfSeveralMatchesUntilNarrowed(t *testing.T) {
	s := newShop(t)
	for _, user := range []string{"alice", "bob", ""} {
		s.doubt("k", user)
	}
	s.begin("k").Doubt("timed out")
	s.says(1, []string{"forget", "k"}, "several records", "--name http --caller "+keys.CallerOf("bob"), "--name charge --caller none")
	s.keys(1, "resolve", "k", "--did-not-happen")
	s.lists("k k k k")

	s.keys(0, "forget", "k", "--name", "charge")
	s.keys(0, "forget", "k", "--caller", "none")
	s.keys(0, "resolve", "k", "--did-not-happen", "--scope", "alice")
	s.lists("k")
	s.lists("k", "--caller", keys.CallerOf("bob"))
}

func TestKeysVersionKeepsALateRepeatFromALaterRun(t *testing.T) {
	s := newShop(t)
	s.doubt("k", "")
	version := keysJSON[keys.View](s, 0, "get", "k")[0].Version
	s.keys(0, "resolve", "k", "--did-not-happen", "--version", version)
	s.doubt("k", "")
	s.says(1, []string{"resolve", "k", "--did-not-happen", "--version", version}, "record changed")
	s.keys(1, "forget", "k", "--version", version)
	s.lists("k", "--state", "in-doubt")
}

func TestKeysReportEachOutcomeAndGoOnPastAFailure(t *testing.T) {
	s := newShop(t)
	s.begin("running")
	s.post("done", "")
	s.doubt("doubted", "")
	for _, c := range []struct{ line, want string }{
		{"resolve typo done running doubted doubted --did-not-happen", "typo=failed done=failed running=failed doubted=resolved "},
		{"forget running done", "running=failed done=forgotten "},
	} {
		got := ""
		for _, o := range keysJSON[map[string]any](s, 1, strings.Fields(c.line)...) {
			got += o["key"].(string) + "=" + o["outcome"].(string) + " "
		}
		if got != c.want {
			t.Errorf("%s: %s", c.line, got)
		}
	}
	s.lists("running")
}

func TestKeysAllTouchesOnlyWhatItsFiltersSelect(t *testing.T) {
	s := newShop(t)
	s.doubt("a1", "alice")
	s.doubt("a2", "")
	s.post("a3", "")
	s.doubt("b1", "")
	s.says(0, strings.Fields("resolve --all --prefix a --did-not-happen --dry-run"), "a1: would be resolved", "a2: would be")
	s.lists("a1 a2 a3 b1")
	s.keys(0, strings.Fields("resolve --all --prefix a --did-not-happen")...)
	s.lists("a3 b1")
	s.keys(0, strings.Fields("forget --all --state done")...)
	s.lists("b1")
}

func TestKeysTakeNoSelectionOrVerdictFromTheEnvironment(t *testing.T) {
	s := newShop(t)
	s.doubt("k", "")
	for _, name := range []string{"ALL", "DID_NOT_HAPPEN", "NAME", "JSON"} {
		t.Setenv("ONCEWARD_"+name, "true")
	}
	s.keys(2, "resolve", "k")
	s.keys(2, "resolve", "--did-not-happen")
	s.keys(2, "forget", "--prefix", "k")
	s.says(0, []string{"list"}, `"key":"k"`)
}

func TestKeysNameTheMistakeInACommandAndChangeNothing(t *testing.T) {
	s := newShop(t)
	s.doubt("k", "")
	for line, cause := range map[string]string{
		"list --state stuck":                                     "in-doubt",
		"list --older-than soon":                                 "--older-than",
		"list --store memory:":                                   "one process",
		"forget":                                                 "either keys or --all",
		"forget k --all --name http":                             "either keys or --all",
		"forget --all":                                           "needs a filter",
		"forget --all --name http --prefix=":                     "--prefix is empty",
		"forget --all --name http --older-than -1h":              "negative",
		"forget k --version=":                                    "--version is empty",
		"forget k --version 12":                                  "16 hexadecimal",
		"forget k l --version 00000000000000ab":                  "one key",
		"resolve k --happened --did-not-happen":                  "either --happened",
		"resolve k --did-not-happen --status 200":                "takes no response",
		"resolve k --happened --body x":                          "needs --status",
		"resolve k --happened --status 99":                       "200 to 599",
		"resolve k --happened --status 200 --header x":           "NAME: VALUE",
		"resolve k --happened --status 200 --result 1":           "does not go with",
		"resolve k --happened --result {":                        "not JSON",
		"resolve k --happened --status 200 --body= --body-file=": "body-file",
	} {
		s.says(2, strings.Fields(line), cause)
	}
	s.lists("k", "--state", "in-doubt")
}
