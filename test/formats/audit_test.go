package formats

import (
	"bytes"
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"io"
	"path/filepath"
	"testing"

	"github.com/onceward/onceward"
	"github.com/onceward/onceward/internal/audit"
	"github.com/onceward/onceward/test/connect"
)

const keptAudit = "testdata/audit1"

var (
	writeAudit   = flag.Bool("write-audit", false, "write "+keptAudit+" before reading it; it must not exist")
	keptAuditKey = bytes.Repeat([]byte("audit..."), 4)

	keptEntries = []audit.Entry{
		{
			Actor: "ops", Via: audit.Console, Address: "192.0.2.1", Reason: "found at the provider", Action: audit.Resolve,
			Subject: audit.Subject{Kind: audit.KindKey, Name: "http", Key: "order-1", Caller: "0a1b", Path: "/orders"},
			Verdict: audit.Happened, Status: 201, ByHand: true,
		},
		{Actor: "cron", Via: audit.CLI, Action: audit.Discard, Subject: audit.Event("mail", "\xff\x00")},
		{Actor: "ops", Via: audit.API, Action: audit.Correct, Subject: audit.Subject{Kind: audit.KindFlow, Name: "checkout", Key: "o1", Step: "charge"}},
	}
)

func guardOn(t *testing.T, store onceward.Store, opts ...onceward.Option) *onceward.Guard {
	g, err := onceward.New(store, opts...)
	check(t, err)
	return g
}

// writeTrail writes each entry in plain text as done, and encrypted with its outcome unknown.
func writeTrail(t *testing.T, dir string) {
	store := connect.SQLite(t, filepath.Join(dir, sqliteFile))
	plain, encrypting := guardOn(t, store), guardOn(t, store, onceward.Encrypt(keptAuditKey))
	check(t, plain.SetAuditRetention(t.Context(), century))
	for _, e := range keptEntries {
		check(t, audit.Of(plain).Do(t.Context(), e, func() error { return nil }))
		_ = audit.Of(encrypting).Do(t.Context(), e, func() error { return errors.New("no reply") })
	}
	save(t, dir, listingFile, describeTrail(t, store))
	check(t, store.(io.Closer).Close())
}

func describeTrail(t *testing.T, store onceward.Store) string {
	trail := audit.Of(guardOn(t, store, onceward.Encrypt(keptAuditKey)))
	retention, err := trail.Retention(t.Context())
	check(t, err)
	text := fmt.Sprintln("retention", retention)
	entries, _, err := trail.Page(t.Context(), audit.Filter{}, "", 100)
	check(t, err)
	for _, e := range entries {
		view, err := json.Marshal(e.View())
		check(t, err)
		history, err := trail.History(t.Context(), e.Subject)
		check(t, err)
		text += fmt.Sprintf("%s; its subject has %d entries\n", view, len(history))
	}
	return text
}

func TestAKeptAuditTrailOpensWhole(t *testing.T) {
	kept := []specimen{{"sqlite", writeTrail, func(t *testing.T, dir string) {
		checkListing(t, dir, describeTrail(t, connect.SQLite(t, filepath.Join(dir, sqliteFile))))
	}}}
	if *writeAudit {
		writeSpecimens(t, keptAudit, kept)
	}
	openSpecimens(t, keptAudit, kept)
}
