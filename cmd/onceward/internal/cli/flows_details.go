package cli

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"regexp"
	"strconv"
	"strings"

	"github.com/onceward/onceward"
	"github.com/onceward/onceward/flow"
	"github.com/onceward/onceward/internal/operator/keys"
)

// flowDetails prints a run, its steps, and what to do about it.
type flowDetails struct{ w io.Writer }

func (flowDetails) close() error { return nil }

func (d flowDetails) print(v flowView) error {
	var text strings.Builder
	field := func(label, value string) {
		if value != "" {
			fmt.Fprintf(&text, "%-10s%s\n", label+":", keys.Printable(value))
		}
	}
	field("Flow", v.Flow)
	field("Key", v.Key)
	field("State", string(v.State))
	field("Reason", v.Reason)
	field("Aborted", v.Error)
	field("Code", v.ErrorCode)
	if !v.Started.IsZero() {
		field("Age", span(v.AgeSeconds))
		field("Attempts", strconv.Itoa(v.Attempts))
		field("Next try", v.next())
	}
	if v.ExpiresInSeconds > 0 {
		field("Expires", "in "+span(v.ExpiresInSeconds))
	}
	field("Input", v.Input)
	field("Result", v.Result)
	if err := printSteps(&text, v.Steps); err != nil {
		return err
	}
	if advice := adviseOn(v); advice != "" {
		text.WriteString("\n" + advice)
	}
	_, err := io.WriteString(d.w, text.String())
	return err
}

func printSteps(w *strings.Builder, steps []stepView) (err error) {
	if len(steps) > 0 {
		w.WriteString("\n")
	}
	table := newEventTable(w)
	for _, step := range steps {
		cells := []string{step.Name, stepState(step.Record), stepState(step.Undo), cmp.Or(stepDetail(step.Undo), stepDetail(step.Record))}
		err = errors.Join(err, table.row("STEP\tSTATE\tUNDO\tDETAIL", cells))
	}
	return errors.Join(err, table.close())
}

func stepState(r *keys.View) string {
	switch {
	case r == nil:
		return ""
	case r.Resolved:
		return "resolved"
	case r.Error != "":
		return "error"
	default:
		return r.State
	}
}

func stepDetail(r *keys.View) string {
	switch {
	case r == nil:
		return ""
	case r.Body != nil:
		return *r.Body
	default:
		return cmp.Or(r.Reason, r.Error)
	}
}

// adviseOn returns the commands that let a run go on, or "" if it needs none.
func adviseOn(v flowView) string {
	switch {
	case v.Unreadable:
		return encryptionAdvice + ".\n"
	case v.Stuck != nil:
		return adviseOnStuck(v)
	case v.State != flow.StateParked:
		return ""
	}
	text := "Mend the cause, which the reason above gives. Then:\n" + v.command("retry", "")
	if !v.aborted() {
		text += "To have its steps undone:\n" + v.command("abort", "")
	}
	return text + "If you have finished or undone it by hand:\n" + v.command("discard", "")
}

func adviseOnStuck(v flowView) string {
	stuck := v.Stuck
	pin, happened := " --version "+stuck.Version, " --happened --result JSON"
	if stuck.Undo {
		happened = " --happened"
	}
	switch {
	case stuck.record.State == onceward.StateInDoubt:
		return fmt.Sprintf("It stopped at %v, which may or may not have happened.\nLook in the system that does the work, and say what you found:\n", stuck) +
			v.command("resolve", pin+happened) + v.command("resolve", pin+" --did-not-happen")
	case stuck.record.Resolved:
		return fmt.Sprintf("It stopped at %v, which has a verdict. If the run stays parked, correct that:\n", stuck) +
			v.command("resolve", pin+" --correct"+happened)
	case stuck.Undo:
		return fmt.Sprintf("It stopped at %v, which failed for good. To run that again:\n", stuck) + v.command("retry", "") +
			"If you have undone the step by hand:\n" + v.command("resolve", pin+happened)
	default:
		return fmt.Sprintf("It stopped at %v, which has run, and whose result cannot be replayed.\nMend the code, or give the result:\n", stuck) +
			v.command("resolve", pin+happened)
	}
}

// command returns a line that is safe to paste into a POSIX shell.
func (v flowView) command(verb, flags string) string {
	run := shellWord(v.Flow) + " " + shellWord(v.Key)
	if strings.HasPrefix(v.Flow, "-") || strings.HasPrefix(v.Key, "-") {
		return fmt.Sprintf("  onceward flows %s%s -- %s\n", verb, flags, run)
	}
	return fmt.Sprintf("  onceward flows %s %s%s\n", verb, run, flags)
}

var plainWord = regexp.MustCompile(`^[\w@+:,./-]+$`)

func shellWord(text string) string {
	if plainWord.MatchString(text) {
		return text
	}
	return "'" + strings.ReplaceAll(keys.Printable(text), "'", `'\''`) + "'"
}
