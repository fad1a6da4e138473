package cli

import (
	"fmt"
	"maps"
	"slices"

	"github.com/spf13/cobra"

	"github.com/onceward/onceward/cmd/onceward/internal/flagtype"
	"github.com/onceward/onceward/store/sqlstore"
)

func newSchemaCommand() *cobra.Command {
	dialects := map[string]sqlstore.Dialect{"sqlite": sqlstore.SQLite, "postgres": sqlstore.PostgreSQL, "mysql": sqlstore.MySQL}
	var table string
	part := flagtype.Choice{Value: "all", Choices: []string{"all", "records", "outbox"}}
	cmd := &cobra.Command{
		Use:   "schema sqlite|postgres|mysql",
		Short: "Print the SQL that creates a store's tables",
		Long: `Print the SQL that creates a store's tables, for your own migrations. Without it,
the first process to open the store creates the tables of records, and the first
to open an outbox creates the outbox's. For MariaDB, use mysql.`,
		Example: `  onceward schema postgres --table payment_keys
  onceward schema postgres --part outbox`,
		ValidArgs: slices.Sorted(maps.Keys(dialects)),
		RunE: func(cmd *cobra.Command, args []string) error {
			if len(args) != 1 || !slices.Contains(cmd.ValidArgs, args[0]) {
				return usageError("name one database: sqlite, postgres or mysql")
			}
			ddl, err := schemaOf(part.Value, dialects[args[0]], sqlstore.Table(table))
			if err != nil {
				return usageError("--table: %w", err)
			}
			_, err = fmt.Fprint(cmd.OutOrStdout(), ddl)
			return err
		},
	}
	cmd.Flags().StringVar(&table, "table", sqlstore.DefaultTable, "`NAME` of the table of records, as in the store's URL")
	cmd.Flags().Var(&part, "part", "which tables to print: those of records, those of the outbox, or all")
	cobra.CheckErr(cmd.RegisterFlagCompletionFunc("part", cobra.FixedCompletions(part.Choices, cobra.ShellCompDirectiveNoFileComp)))
	noEnv(cmd, "table", "part")
	return cmd
}

func schemaOf(part string, dialect sqlstore.Dialect, table sqlstore.Option) (string, error) {
	records, err := sqlstore.Schema(dialect, table)
	if err != nil || part == "records" {
		return records, err
	}
	events, err := sqlstore.OutboxSchema(dialect, table)
	if err != nil || part == "outbox" {
		return events, err
	}
	return records + "\n" + events, nil
}
