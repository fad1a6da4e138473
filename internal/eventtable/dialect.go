package eventtable

import "github.com/onceward/onceward/internal/database"

// A dialect is the SQL that databases do not share.
type dialect struct {
	schema []string
	now    string

	bytes        string // the format of a literal
	bindsQueries bool   // whether a query's values are sent apart from it, to keep its plan
	useIndex     string // what follows a table's name to insist on $index
	limit        string // the format of a LIMIT
	among        string // the format of "this column has one of these numbers"

	// These change the rows in $seqs, and end where a further condition follows.
	update, remove string
	seqSeparator   string

	// inLane ends a query for f, the earliest row in the lane of e.
	inLane string

	// insert returns a statement that skips the events whose id is taken. Unless it is
	// for a user's transaction, it waits only briefly for one that is posting the same id.
	insert func(rows []newRow, inTx bool) (string, []any)
	// data selects an event's data by box and id, as a user's transaction now sees it.
	data string
}

var dialects = map[database.Kind]*dialect{database.SQLite: &sqlite, database.PostgreSQL: &postgres, database.MySQL: &mysql}
