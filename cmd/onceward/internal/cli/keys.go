package cli

import (
	"errors"
	"log/slog"
	"slices"
	"strconv"
	"time"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/onceward/onceward"
	"github.com/onceward/onceward/cmd/onceward/internal/caller"
	"github.com/onceward/onceward/cmd/onceward/internal/flagtype"
	"github.com/onceward/onceward/internal/operator/keys"
)

// keysStoreTimeout is long, since one page of a search may scan a large store.
const keysStoreTimeout = time.Minute

// keysOptions are the flags that the keys commands share.
type keysOptions struct {
	store  string
	json   bool
	scope  []string
	filter keys.Filter
}

func newKeysCommand() *cobra.Command {
	o := &keysOptions{}
	cmd := &cobra.Command{
		Use:   "keys",
		Short: "Inspect keys, resolve those in doubt, and move them between stores",
		Long: `Inspect the keys in a store, and resolve those in doubt. These commands are safe
to use while the proxy runs.

Only --store, --json, --dry-run, --actor, --audit-retention and the encryption
keys are read from the environment, so that a forgotten variable cannot change
which keys are shown or touched.`,
		Example: `  onceward keys list --state in-doubt
  onceward keys get order-42
  onceward keys resolve order-42 --did-not-happen`,
	}
	cmd.PersistentFlags().StringVar(&o.store, "store", defaultStore, "`URL` of the store: sqlite:PATH, redis://, postgres:// or mysql://")
	cmd.PersistentFlags().BoolVar(&o.json, "json", false, "print a JSON array, for scripts")
	for _, sub := range []*cobra.Command{
		newKeysListCommand(o), newKeysGetCommand(o), newKeysForgetCommand(o), newKeysResolveCommand(o), newKeysRedactCommand(o),
	} {
		flags := sub.Flags()
		flags.StringVar(&o.filter.Name, "name", "", "only keys stored under this `NAME`")
		flags.StringVar(&o.filter.Caller, "caller", "", "only keys of the caller with this `ID`, as listed, or \"none\"")
		flags.StringArrayVar(&o.scope, "scope", nil, "only keys of the caller whose scope header or cookie has this `VALUE`; or PART=VALUE, such as jwt:sub=ann, for each part of the scope")
		flags.Lookup("scope").DefValue = ""
		sub.MarkFlagsMutuallyExclusive("caller", "scope")
		flags.VisitAll(func(f *pflag.Flag) {
			if !slices.Contains([]string{"store", "json", "dry-run", "actor", "audit-retention"}, f.Name) {
				noEnv(sub, f.Name)
			}
		})
		addKeyFileFlag(flags)
		sub.ValidArgsFunction = cobra.NoFileCompletions
		cmd.AddCommand(sub)
	}
	for _, sub := range []*cobra.Command{newKeysExportCommand(o), newKeysImportCommand(o)} {
		sub.Flags().StringVar(&o.filter.Name, "name", "", "only keys stored under this `NAME`")
		noEnv(sub, "name")
		cmd.AddCommand(sub)
	}
	return cmd
}

var keyStates = []string{
	string(onceward.StateRunning), string(onceward.StateInDoubt),
	string(onceward.StateDone), string(onceward.StateDamaged),
}

// addRangeFlags adds the filters that pick many keys.
func (o *keysOptions) addRangeFlags(cmd *cobra.Command) {
	cmd.Flags().StringVar(&o.filter.Prefix, "prefix", "", "only keys that start with `TEXT`")
	cmd.Flags().StringVar(&o.filter.Path, "path", "", "only requests whose path starts with `TEXT`")
	cmd.Flags().StringVar(&o.filter.Method, "method", "", "only calls of this `METHOD`, such as /shop.v1.Orders/Create, /shop.v1.Orders/ or POST")
	cmd.Flags().Var((*flagtype.Age)(&o.filter.OlderThan), "older-than", "only keys first used at least this long ago")
}

// addStatusFlag is not for resolve, whose --status is that of the verdict.
func (o *keysOptions) addStatusFlag(cmd *cobra.Command) {
	cmd.Flags().Func("status", "only requests whose stored response has this status `CODE`", func(text string) (err error) {
		o.filter.Status, err = strconv.Atoi(text)
		if err != nil || o.filter.Status < 200 || o.filter.Status > 999 {
			return errors.New("it must be an HTTP status, such as 502")
		}
		return nil
	})
}

func (o *keysOptions) filtered() bool { return o.filter != (keys.Filter{}) || o.scope != nil }

func (o *keysOptions) addStateFlag(cmd *cobra.Command) {
	cmd.Flags().StringVar((*string)(&o.filter.State), "state", "", "only keys in this `STATE`: running, in-doubt, done or damaged")
	cobra.CheckErr(cmd.RegisterFlagCompletionFunc("state", cobra.FixedCompletions(keyStates, cobra.ShellCompDirectiveNoFileComp)))
}

func (o *keysOptions) check(cmd *cobra.Command, args []string) error {
	// An unset shell variable must not widen a selection.
	for _, name := range []string{"name", "caller", "prefix", "path", "method", "state", "version"} {
		if f := cmd.Flag(name); f != nil && f.Changed && f.Value.String() == "" {
			return usageError("--%s is empty", name)
		}
	}
	switch {
	case slices.Contains(o.scope, ""):
		return usageError("--scope is empty")
	case slices.Contains(args, ""):
		return usageError("a key is empty")
	case o.filter.State != "" && !slices.Contains(keyStates, string(o.filter.State)):
		return usageError("--state is %q: use running, in-doubt, done or damaged", o.filter.State)
	case o.filter.OlderThan < 0:
		return usageError("--older-than is negative")
	default:
		return nil
	}
}

func (o *keysOptions) withStore(cmd *cobra.Command, create bool, fn func(onceward.Store) error) error {
	return withStore(cmd, o.store, create, slog.New(slog.NewTextHandler(cmd.ErrOrStderr(), nil)), fn)
}

// run checks the shared flags, and calls fn with a Guard on the store.
func (o *keysOptions) run(cmd *cobra.Command, args []string, fn func(*onceward.Guard) error) error {
	if err := o.check(cmd, args); err != nil {
		return err
	}
	if o.scope != nil {
		scope, err := caller.Named(o.scope)
		if err != nil {
			return usageError("--scope: %w", err)
		}
		o.filter.Caller = keys.CallerOf(scope)
	}
	secrets, err := encryptionKeys(cmd)
	if err != nil {
		return err
	}
	return o.withStore(cmd, false, func(store onceward.Store) error {
		g, err := onceward.New(store, append(encryption(secrets), onceward.Logger(nil), onceward.StoreTimeout(keysStoreTimeout))...)
		if err != nil {
			return err
		}
		return fn(g)
	})
}
