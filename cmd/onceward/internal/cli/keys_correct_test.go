package cli

import (
	"context"
	"errors"
	"path/filepath"
	"strings"
	"testing"

	"github.com/onceward/onceward"
	"github.com/onceward/onceward/internal/operator/keys"
)

func TestAMisspeltResultIsRefusedUntilItIsCorrected(t *testing.T) {
	type receipt struct{ ID int }
	charge := func(s *shop) (receipt, error) {
		return onceward.Do(t.Context(), s.guard, "charge", "k", func(context.Context) (receipt, error) {
			s.runs++
			return receipt{}, onceward.InDoubt(errors.New("no answer"))
		})
	}
	from, to, file := newShop(t), newShop(t), filepath.Join(t.TempDir(), "keys.jsonl")
	_, _ = charge(from)
	from.keys(0, "resolve", "k", "--happened", "--result", `{"IDD":7}`)
	from.says(0, []string{"get", "k"}, "Verdict: ", "--correct")

	// The mark moves with the record.
	from.keys(0, "export", file)
	to.keys(0, "import", file)
	if v := keysJSON[keys.View](to, 0, "get", "k")[0]; !v.Resolved {
		t.Errorf("the imported record is %+v", v)
	}
	if got, err := charge(to); err == nil || !strings.Contains(err.Error(), "IDD") {
		t.Errorf("the replay gave %v, %v; want the field named", got, err)
	}

	to.says(1, []string{"resolve", "k", "--happened", "--result", `{"ID":7}`}, "--correct replaces")
	to.keys(0, "resolve", "k", "--correct", "--happened", "--result", `{"ID":7}`)
	if got, err := charge(to); got.ID != 7 || err != nil || to.runs != 0 {
		t.Errorf("the replay gave %v, %v, after %d runs", got, err, to.runs)
	}
}

func TestOnlyAVerdictCanBeCorrected(t *testing.T) {
	s := newShop(t)
	s.post("done", "")
	s.doubt("doubt", "")
	for _, key := range []string{"done", "doubt"} {
		s.says(1, []string{"resolve", key, "--correct", "--did-not-happen", "--dry-run"}, "only a key that was resolved")
		if stdout, _ := s.keys(0, "get", key); strings.Contains(stdout, "Verdict") {
			t.Errorf("get shows a verdict:\n%s", stdout)
		}
	}
	s.says(2, []string{"resolve", "--all", "--correct", "--did-not-happen"}, "does not go with --all")

	s.keys(0, "resolve", "doubt", "--happened", "--status", "200")
	s.says(1, []string{"resolve", "doubt", "--correct", "--happened", "--result", "1"}, "use --status")
	s.keys(0, "resolve", "doubt", "--correct", "--happened", "--status", "202")
	if w := s.post("doubt", ""); w.Code != 202 || s.runs != 2 {
		t.Errorf("got %d after %d runs, want the corrected response", w.Code, s.runs)
	}
	s.keys(0, "resolve", "doubt", "--correct", "--did-not-happen")
	if w := s.post("doubt", ""); w.Code != 201 || s.runs != 3 {
		t.Errorf("got %d after %d runs, want a new run", w.Code, s.runs)
	}
}
