package onceward_test

import (
	"bytes"
	"context"
	"errors"
	"strings"
	"testing"

	"github.com/onceward/onceward"
)

var oldKey, newKey = bytes.Repeat([]byte{1}, 32), bytes.Repeat([]byte{2}, 32)

func TestEncryptedOutcomesAreUnreadableInTheStore(t *testing.T) {
	store := newStore()
	g := newGuard(t, store, onceward.Encrypt(oldKey))
	_, _ = onceward.Do(t.Context(), g, "op", "resolved", timesOut)
	doubted, _ := g.Get(t.Context(), "op", "resolved")
	if err := g.Resolve(t.Context(), doubted, onceward.Happened("secret")); err != nil {
		t.Fatal(err)
	}
	for key, fail := range map[string]error{"result": nil, "resolved": nil, "failure": onceward.Permanent(errors.New("secret"))} {
		for range 2 {
			got, err := onceward.Do(t.Context(), g, "op", key, func(context.Context) (string, error) { return "secret", fail })
			if got != "secret" && (err == nil || err.Error() != "secret") {
				t.Errorf("%s: got %q, %v", key, got, err)
			}
		}
		if rec, _ := store.Get(t.Context(), "op", key); rec.Version == 0 || bytes.Contains(rec.Data, []byte("secret")) {
			t.Errorf("%s is stored as %q", key, rec.Data)
		}
	}
}

func TestKeyRotation(t *testing.T) {
	store := newStore()
	wantRun(t, newGuard(t, store, onceward.Encrypt(oldKey, newKey)), 7)
	wantReplay(t, newGuard(t, store, onceward.Encrypt(newKey, oldKey)), 7)
	wantRefusal(t, newGuard(t, store, onceward.Encrypt(newKey), rerun), onceward.ErrDamaged)

	keyless := newGuard(t, store, onceward.FailOpen())
	wantRefusal(t, keyless, onceward.ErrDamaged)
	if e := wantState(t, keyless, onceward.StateDone); e.Result != nil || !strings.Contains(e.Err.Error(), "encrypted") {
		t.Errorf("entry %+v", e)
	}
}

func TestResultsFromBeforeEncryptionStillReplay(t *testing.T) {
	store := newStore()
	wantRun(t, newGuard(t, store), 7)
	wantReplay(t, newGuard(t, store, onceward.Encrypt(newKey)), 7)
}

func TestEncryptedResultIsBoundToItsRecord(t *testing.T) {
	store := newStore()
	g := newGuard(t, store, onceward.Encrypt(oldKey))
	_, _ = onceward.Do(t.Context(), g, "op", "other", func(context.Context) (int, error) { return 7, nil })
	rec, _ := store.Get(t.Context(), "op", "other")
	rec.Key = "k"
	_, _ = store.Swap(t.Context(), 0, rec)
	wantRefusal(t, g, onceward.ErrDamaged)
}

func TestBadEncryptionKeysAreRefused(t *testing.T) {
	for want, opt := range map[string]onceward.Option{"no encryption key": onceward.Encrypt(), "key 2 has 0 bytes": onceward.Encrypt(oldKey, nil)} {
		if _, err := onceward.New(newStore(), opt); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

func TestInTxNeedsAStoreWithTransactions(t *testing.T) {
	if _, ran, err := call(t.Context(), newGuard(t, newStore(), onceward.FailOpen()), 1, nil, onceward.InTx()); ran || err == nil {
		t.Errorf("ran %v, error %v", ran, err)
	}
}
