// Email welcomes a user once, however often it is called or run. It remembers
// that in a SQLite file, where "onceward keys list --store sqlite:email.db" shows
// whose e-mail it was.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"log"
	"os"

	"github.com/onceward/onceward"
	"github.com/onceward/onceward/store/sqlitestore"
)

func main() {
	db := flag.String("db", "email.db", "the SQLite `file`")
	flag.Parse()
	if err := run(context.Background(), *db); err != nil {
		log.Fatal(err)
	}
}

func run(ctx context.Context, db string) (err error) {
	store, err := sqlitestore.Open(ctx, db)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, store.Close()) }()
	g, err := onceward.New(store)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, g.Shutdown(ctx)) }()
	emails, err := NewIdempotentEmailService(g, &EmailService{Outbox: os.Stdout})
	if err != nil {
		return err
	}
	for _, subject := range []string{"Welcome", "Welcome", "Welcome again"} {
		id, err := emails.SendWelcome(ctx, User{ID: 7, Address: "user7@example.com"}, subject)
		if err != nil {
			return err
		}
		fmt.Println("message", id)
	}
	return nil
}
