package cli

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/onceward/onceward"
	"github.com/onceward/onceward/flow"
	"github.com/onceward/onceward/internal/database"
	"github.com/onceward/onceward/internal/eventtable"
	"github.com/onceward/onceward/internal/operator/keys"
)

// An anyFlow is a flow that was opened without its types, and runs nothing.
type anyFlow = flow.Flow[json.RawMessage, json.RawMessage]

// flowsOptions are the flags that the flows commands share.
type flowsOptions struct {
	store string
	json  bool
}

const encryptionAdvice = "If the flow is encrypted, give --" + keyFileFlag + " or " + keysVariable

func newFlowsCommand() *cobra.Command {
	o := &flowsOptions{}
	cmd := &cobra.Command{
		Use:   "flows",
		Short: "Inspect the flows in a SQL store, and settle those that are parked",
		Long: `Inspect the flows in a SQL store, and settle those that are parked. These commands
are safe to use while your services run. They run no step and no undo: a service
that has the flow open does that.

Only --store, --json, --dry-run, --actor, --audit-retention and the encryption
keys are read from the environment, so that a forgotten variable cannot choose a
flow or give a verdict.`,
		Example: `  onceward flows list --state parked
  onceward flows get checkout order-42
  onceward flows resolve checkout order-42 --did-not-happen`,
	}
	cmd.PersistentFlags().StringVar(&o.store, "store", defaultStore, "`URL` of the store: sqlite:PATH, postgres:// or mysql://")
	cmd.PersistentFlags().BoolVar(&o.json, "json", false, "print a JSON array, for scripts")
	addKeyFileFlag(cmd.PersistentFlags())
	for _, sub := range []*cobra.Command{
		newFlowsListCommand(o), newFlowsGetCommand(o), newFlowsResolveCommand(o),
		newFlowsRetryCommand(o), newFlowsAbortCommand(o), newFlowsDiscardCommand(o),
	} {
		sub.ValidArgsFunction = cobra.NoFileCompletions
		cmd.AddCommand(sub)
	}
	return cmd
}

// A flowStore is the store that --store names.
type flowStore struct {
	guard *onceward.Guard
	// hasTables is false if no service has opened a flow here. Opening one would create them.
	hasTables bool
	// names are those of the flows that have unfinished runs.
	names []string
}

func (o *flowsOptions) run(cmd *cobra.Command, fn func(flowStore) error) error {
	secrets, err := encryptionKeys(cmd)
	if err != nil {
		return err
	}
	err = withStore(cmd, o.store, false, slog.New(slog.NewTextHandler(cmd.ErrOrStderr(), nil)), func(store onceward.Store) error {
		s, err := openFlowStore(cmd.Context(), store, secrets)
		if err != nil {
			return err
		}
		return fn(s)
	})
	if errors.Is(err, onceward.ErrDamaged) {
		return fmt.Errorf("%w\n%s", err, encryptionAdvice)
	}
	return err
}

func openFlowStore(ctx context.Context, store onceward.Store, secrets [][]byte) (s flowStore, err error) {
	db := database.Of(store)
	if db == nil {
		return s, usageError("--store: flows are in SQLite, PostgreSQL or MySQL, and this store is none of them")
	}
	s.guard, err = onceward.New(store, append(encryption(secrets), onceward.Logger(nil), onceward.StoreTimeout(keysStoreTimeout))...)
	if err != nil {
		return s, err
	}
	ctx, cancel := context.WithTimeout(ctx, keysStoreTimeout)
	defer cancel()
	if s.hasTables, err = eventtable.Exists(ctx, db); err != nil {
		return s, err
	}
	s.names, err = flow.Names(ctx, s.guard)
	return s, err
}

// named returns the flow that an argument means, and whether it has unfinished runs.
func (s flowStore) named(given string) (name string, unfinished bool) {
	for _, name = range meaningsOf(given) {
		if slices.Contains(s.names, name) {
			return name, true
		}
	}
	return name, false
}

// describeUnfinished helps with a mistyped name, which looks like that of a flow with no runs.
func (s flowStore) describeUnfinished() string {
	if len(s.names) == 0 {
		return "no flow in this store has unfinished runs"
	}
	return "those with unfinished runs: " + printableList(s.names)
}

func printableList(texts []string) string {
	var shown []string
	for _, text := range texts {
		shown = append(shown, keys.Printable(text))
	}
	return strings.Join(shown, ", ")
}

// with opens a flow for as long as fn runs.
func (s flowStore) with(ctx context.Context, name string, fn func(*anyFlow) error) error {
	if !s.hasTables {
		return errors.New("no service has opened a flow in this store: check --store")
	}
	f, err := flow.Open[json.RawMessage, json.RawMessage](ctx, s.guard, name, nil, flow.Paused())
	if err != nil {
		return err
	}
	return errors.Join(fn(f), f.Close())
}

// find takes a key as list prints it, and fails if that has no run.
func (s flowStore) find(ctx context.Context, name string, f *anyFlow, given string) (flow.Entry, error) {
	for _, key := range meaningsOf(given) {
		if e, err := f.Get(ctx, key); err != nil || e.State != flow.StateAbsent {
			return e, err
		}
	}
	text := fmt.Sprintf("the flow %s has no run with the key %s", keys.Printable(name), keys.Printable(given))
	if !slices.Contains(s.names, name) {
		text += " (" + s.describeUnfinished() + ")"
	}
	return flow.Entry{}, errors.New(text)
}

// withOne calls fn with the run that the arguments FLOW and KEY name.
func (o *flowsOptions) withOne(cmd *cobra.Command, args []string, fn func(s flowStore, name string, f *anyFlow, e flow.Entry) error) error {
	if len(args) != 2 || slices.Contains(args, "") {
		return usageError("give the flow's name and one key")
	}
	return o.run(cmd, func(s flowStore) error {
		name, _ := s.named(args[0])
		return s.with(cmd.Context(), name, func(f *anyFlow) error {
			e, err := s.find(cmd.Context(), name, f, args[1])
			if err != nil {
				return err
			}
			return fn(s, name, f, e)
		})
	})
}

func isUnfinished(e flow.Entry) bool {
	return e.State == flow.StatePending || e.State == flow.StateParked
}

// isUnreadable reports whether a run's input is damaged, or encrypted with a key that was not given.
func isUnreadable(e flow.Entry) bool { return isUnfinished(e) && len(e.Input) == 0 }

// checkChangeable refuses a run that no command can change.
func checkChangeable(e flow.Entry) error {
	switch {
	case !isUnfinished(e):
		return fmt.Errorf("%s has ended, and is %s", keys.Printable(e.Key), e.State)
	case isUnreadable(e):
		return fmt.Errorf("%s cannot be read: %s. %s", keys.Printable(e.Key), keys.Printable(e.Reason), encryptionAdvice)
	default:
		return nil
	}
}
