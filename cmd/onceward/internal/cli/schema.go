package cli

import (
	"fmt"
	"maps"
	"slices"

	"github.com/spf13/cobra"

	"github.com/onceward/onceward/store/sqlstore"
)

func newSchemaCommand() *cobra.Command {
	dialects := map[string]sqlstore.Dialect{"sqlite": sqlstore.SQLite, "postgres": sqlstore.PostgreSQL, "mysql": sqlstore.MySQL}
	var table string
	cmd := &cobra.Command{
		Use:   "schema sqlite|postgres|mysql",
		Short: "Print the SQL that creates a store's tables",
		Long: `Print the SQL that creates a store's tables, for your own migrations. Without it,
the first process to open the store creates them. For MariaDB, use mysql.`,
		Example:   "  onceward schema postgres --table payment_keys",
		ValidArgs: slices.Sorted(maps.Keys(dialects)),
		RunE: func(cmd *cobra.Command, args []string) error {
			if len(args) != 1 || !slices.Contains(cmd.ValidArgs, args[0]) {
				return usageError("name one database: sqlite, postgres or mysql")
			}
			ddl, err := sqlstore.Schema(dialects[args[0]], sqlstore.Table(table))
			if err != nil {
				return usageError("--table: %w", err)
			}
			_, err = fmt.Fprint(cmd.OutOrStdout(), ddl)
			return err
		},
	}
	cmd.Flags().StringVar(&table, "table", sqlstore.DefaultTable, "`NAME` of the table of records, as in the store's URL")
	noEnv(cmd, "table")
	return cmd
}
