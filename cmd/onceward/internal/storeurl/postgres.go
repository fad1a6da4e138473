package storeurl

import (
	"cmp"
	"context"
	"database/sql"
	"errors"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/stdlib"

	"github.com/onceward/onceward/store/sqlstore"
)

var postgresDatabase = database{
	dialect:  sqlstore.PostgreSQL,
	connect:  connectPostgres,
	hasTable: "SELECT to_regclass(quote_ident($1)) IS NOT NULL",
}

func connectPostgres(s server) (*sql.DB, error) {
	// The driver's own default names statements on a connection, which a pooler
	// in transaction mode may give to another client.
	if !s.params.Has("default_query_exec_mode") {
		s.params.Set("default_query_exec_mode", "cache_describe")
	}
	var options pgx.ParseConfigOptions
	if password := s.take("sslpassword"); password != "" {
		options.GetSSLPassword = func(context.Context) string { return password }
	}
	config, err := pgx.ParseConfigWithOptions(s.withoutPassword(), options)
	if parseErr, ok := errors.AsType[*pgconn.ParseConfigError](err); ok {
		parseErr.ConnString = "postgres://…"
	}
	if err != nil {
		return nil, err
	}
	config.Password = cmp.Or(s.password, config.Password)
	config.ConnectTimeout = cmp.Or(config.ConnectTimeout, connectTimeout)
	config.RuntimeParams["application_name"] = cmp.Or(config.RuntimeParams["application_name"], "onceward")
	return stdlib.OpenDB(*config), nil
}
