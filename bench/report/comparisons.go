package main

// A comparison is one row of the table. Its ratio is our rate over the peer's.
type comparison struct {
	benchmark, prefix string
	what, peer        string
	aim               float64 // or zero
}

var comparisons = []comparison{
	{"Flow/goroutines=64", "", "flow of three steps, 64 goroutines", "DBOS", 4},
	{"Flow/goroutines=1", "", "flow of three steps, 1 goroutine", "DBOS", 0.9},
	{"Outbox/post", "", "outbox, 64 goroutines", "River", 5},
	{"Outbox/own-pgx-tx", "", "outbox, a pgx transaction for each post", "River, the same", 1.7},
	{"Outbox/own-tx", "", "outbox, a database/sql transaction for each post", "River, with pgx", 1.7},
	{"Outbox/ordered", "", "outbox, in order by 1,000 keys", "River, in no order", 0},
	{"OutboxBacklog/SQLite/goroutines=64", "", "a million stuck events in SQLite", "none", 0.8},
	{"OutboxBacklog/PostgreSQL/goroutines=64", "", "a million stuck events in PostgreSQL", "none", 0.8},
	{"OutboxBacklog/MariaDB/goroutines=64", "", "a million stuck events in MariaDB", "none", 0.8},
	{"River", "", "Journal, 64 goroutines", "River on PostgreSQL", 50},
	{"Journal/goroutines=64", "", "Journal, 64 goroutines", "Pebble", 1.5},
	{"Journal/goroutines=1", "", "Journal, 1 goroutine", "Pebble", 0.9},
	{"Proxy/memory", "", "proxy on memory", "a stock ReverseProxy", 0.9},
	{"Proxy/sqlite", "", "proxy on SQLite", "a stock ReverseProxy", 0.7},
	{"Proxy/memory-routes", "", "proxy on memory, 100 routes", "a stock ReverseProxy", 0.9},
	{"Proxy/sqlite-routes", "", "proxy on SQLite, 100 routes", "a stock ReverseProxy", 0.7},
	{"ProxyOption/handshake", "", "proxy with `--handshake`", "the proxy without", 0},
	{"ProxyOption/jwt", "", "proxy that verifies an RS256 token", "the proxy without", 0},
	{"Middleware", "new-", "middleware, new key", "Fiber's", 0.5},
	{"Middleware", "replay-", "middleware, replay", "Fiber's", 0.5},
	{"Wrap/peer=values", "new-", "Wrap, new call", "a map of values", 0.35},
	{"Wrap/peer=values", "replay-", "Wrap, replay", "a map of values", 0.4},
	{"Wrap/peer=JSON", "new-", "Wrap, new call", "a map of JSON", 0},
	{"Wrap/peer=JSON", "replay-", "Wrap, replay", "a map of JSON", 0},
	{"SQLite/goroutines=64", "", "SQLite, 64 goroutines", "a commit a statement", 7},
	{"SQLite/goroutines=1", "", "SQLite, 1 goroutine", "a commit a statement", 0.9},
	{"PostgreSQL/goroutines=64", "", "PostgreSQL, 64 goroutines", "two autocommits", 3},
	{"PostgreSQL/goroutines=1", "", "PostgreSQL, 1 goroutine", "two autocommits", 0.9},
	{"DoTx/sqlstore/goroutines=16", "", "DoTx with sqlstore, 16 goroutines", "a hand-written transaction", 0.7},
	{"DoTx/sqlstore/goroutines=1", "", "DoTx with sqlstore, 1 goroutine", "a hand-written transaction", 0.7},
	{"DoTx/pgxstore/goroutines=16", "", "DoTx with pgxstore, 16 goroutines", "a hand-written transaction", 1},
	{"DoTx/pgxstore/goroutines=1", "", "DoTx with pgxstore, 1 goroutine", "a hand-written transaction", 1},
	{"Redis/goroutines=64", "", "Redis, 64 goroutines", "a bare lock and cache", 4},
	{"RedisStoreAlone", "", "Redis, 1 goroutine", "a two-step store", 0.9},
	{"Redis/goroutines=1", "", "Redis, 1 goroutine", "a bare SET NX and SET", 0},
	{"Consumer/new/goroutines=64", "", "new message, 64 goroutines", "one SET NX", 0},
	{"Consumer/new/goroutines=1", "", "new message, 1 goroutine", "one SET NX", 0},
	{"Consumer/duplicate/goroutines=64", "", "duplicate, 64 goroutines", "one SET NX", 0},
	{"Consumer/duplicate/goroutines=1", "", "duplicate, 1 goroutine", "one SET NX", 0},
	{"Scale/memory", "", "2 million keys in memory", "200,000", 0.8},
	{"Scale/SQLite/goroutines=64", "", "2 million keys in SQLite", "200,000", 0.8},
	{"Scale/Redis/goroutines=64", "", "2 million keys in Redis", "200,000", 0.8},
	{"Scale/PostgreSQL/goroutines=64", "", "2 million keys in PostgreSQL", "200,000", 0.8},
	{"Scale/MariaDB/goroutines=64", "", "2 million keys in MariaDB", "200,000", 0.8},
	{"Scale/MariaDB-1GiB/goroutines=64", "", "2 million keys in MariaDB, 1 GiB of cache", "200,000", 0.8},
	{"Console/SQLite/first-page", "", "console's first page, 2 million keys in SQLite", "200,000", 0.5},
	{"Console/SQLite/search", "", "console's search, 2 million keys in SQLite", "200,000", 0.5},
	{"Console/PostgreSQL/first-page", "", "console's first page, 2 million keys in PostgreSQL", "200,000", 0.5},
	{"Console/PostgreSQL/search", "", "console's search, 2 million keys in PostgreSQL", "200,000", 0.5},
	{"Console/MariaDB/first-page", "", "console's first page, 2 million keys in MariaDB", "200,000", 0.5},
	{"Console/MariaDB/search", "", "console's search, 2 million keys in MariaDB", "200,000", 0.5},
	{"Console/Redis/first-page", "", "console's first page, 2 million keys in Redis", "200,000", 0},
	{"Console/Redis/search", "", "console's search, 2 million keys in Redis", "200,000", 0},
}

// A figure is one row of the second table. Its format takes the medians of its units.
type figure struct {
	benchmark, what, format string
	units                   []string
}

var figures = []figure{
	{"WrapHeap", "a million keys of `Wrap` on `memstore`", "%.0f bytes of heap each; the map of values takes %.0f", []string{"B/key", "map-B/key"}},
	{"Backlog/events=100000", "reopening and draining 100,000 pending 1 KiB events", "%.0f MB at the peak, and %.1f µs an event", []string{"peak-MB", "µs/event"}},
	{"Backlog/events=1000000", "reopening and draining 1,000,000 pending 1 KiB events", "%.0f MB at the peak, and %.1f µs an event", []string{"peak-MB", "µs/event"}},
	{"OutboxBacklog/PostgreSQL/goroutines=64", "an outbox with a million stuck events, and an empty one", "%.1f MB of heap in all", []string{"heap-MB"}},
	{
		"OutboxIdle", "an idle outbox, from commit to start", "%.1f ms after `Post`, %.1f ms after `PostTx`, and %.0f ms after a post by a replica that is paused",
		[]string{"post-ms", "own-tx-ms", "elsewhere-ms"},
	},
	{"OutboxIdle", "an idle outbox's load on the database", "%.0f queries a second for each replica", []string{"queries/s"}},
	{"Inbox/SQLite/events=100000", "acknowledging a webhook on SQLite, with 100,000 waiting", inboxFormat, inboxUnits},
	{"Inbox/PostgreSQL/events=100000", "acknowledging a webhook on PostgreSQL, with 100,000 waiting", inboxFormat, inboxUnits},
}

const inboxFormat = "%.1f ms at the median and %.1f ms at the 99th percentile; an empty inbox takes %.1f and %.1f. " +
	"At the 99th that is **%.1f** times as long, and the aim is at most 2"

var inboxUnits = []string{"p50-ms", "p99-ms", "empty-p50-ms", "empty-p99-ms", "p99-ratio"}
