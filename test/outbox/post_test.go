package outbox_test

import (
	"bytes"
	"context"
	"database/sql"
	"errors"
	"slices"
	"strings"
	"time"

	"github.com/onceward/onceward"
	"github.com/onceward/onceward/internal/testserver"
	"github.com/onceward/onceward/outbox"
	"github.com/onceward/onceward/store/sqlstore"
)

func anEventExistsOnlyIfItsTransactionCommits(s scene) {
	var to target
	r := s.replica()
	box := s.open(r, to.take)
	tx := s.begin(r)
	s.postTx(box, tx, "rolled back")
	s.postTx(box, tx, "rolled back, in order", outbox.InOrder("k"))
	s.must(tx.Rollback())
	tx = s.begin(r)
	s.postTx(box, tx, "committed", outbox.InOrder("k"))
	s.must(tx.Commit())
	s.drain(box)
	s.want(&to, "committed")
	if n := s.rows(r); n != 0 {
		s.Errorf("%d rows are left", n)
	}
}

func aPostJoinsTheRunningCall(s scene) {
	var to target
	r := s.replica()
	box, other := s.open(r, to.take), s.open(s.replica(), nil, outbox.Paused())
	call := func(box *outbox.Outbox[string], key string, failure error) error {
		_, err := sqlstore.DoTx(s.Context(), r.Guard, "order", key, func(ctx context.Context, _ *sql.Tx) (string, error) {
			id, err := box.Post(ctx, key)
			return id, errors.Join(err, failure)
		})
		return err
	}
	declined := errors.New("declined")
	if err := call(box, "failed", declined); !errors.Is(err, declined) {
		s.Fatal(err)
	}
	if err := call(other, "on another pool", nil); err == nil || !strings.Contains(err.Error(), "not on the pool") {
		s.Fatalf("a post that cannot join the call returned %v", err)
	}
	s.must(call(box, "placed", nil))
	s.must(call(box, "placed", nil))
	s.drain(box)
	s.want(&to, "placed")
}

func anUnfinishedIDIsPostedOnce(s scene) {
	var to target
	r := s.replica()
	paused := s.open(r, nil, outbox.Paused())
	s.post(paused, "first", outbox.ID("a"))
	s.post(paused, "second", outbox.ID("a"), outbox.InOrder("k"))
	s.post(paused, "another case", outbox.ID("A"))
	s.post(paused, "a space", outbox.ID("a "))
	tx := s.begin(r)
	s.postTx(paused, tx, "third", outbox.ID("a"))
	s.postTx(paused, tx, "beside it")
	s.must(tx.Commit())

	box := s.open(r, to.take)
	s.drain(box)
	s.post(box, "once finished", outbox.ID("a"))
	s.drain(box)
	s.wantInAnyOrder(&to, "first", "another case", "a space", "beside it", "once finished")
}

func aDelayIsKept(s scene) {
	const delay = 300 * time.Millisecond
	began := time.Now()
	var to target
	box := s.open(s.replica(), func(ctx context.Context, event string) error {
		if waited := time.Since(began); waited < delay {
			s.Errorf("%s ran after %v", event, waited)
		}
		return to.take(ctx, event)
	})
	s.post(box, "plain", outbox.After(delay))
	s.post(box, "ordered", outbox.After(delay), outbox.InOrder("k"))
	s.post(box, "behind it", outbox.InOrder("k"))
	far := s.post(box, "far off", outbox.After(1<<63-1))
	s.eventually("three have run", func() bool { return len(to.got()) == 3 })
	if e := s.find(box, far); e.Due.Year() < 2200 || e.Attempts != 0 {
		s.Errorf("the longest delay gave %+v", e)
	}
}

func bytesComeBackWhole(s scene) {
	var to target
	box := openAs(s, s.replica(), func(ctx context.Context, event []byte) error {
		return to.take(ctx, outbox.AttemptFrom(ctx).ID+string(event))
	})
	odd := "\x00\xff'\"\\,{}$table $now ?%s"
	var want []string
	done := make(chan error)
	for i, event := range []string{"", odd, odd + odd, strings.Repeat(odd, 200_000), "last"} {
		id := strings.Repeat(odd, 100)[:onceward.MaxKey-i]
		want = append(want, id+event)
		go func() { // together, so that they share statements
			_, err := box.Post(s.Context(), []byte(event), outbox.ID(id), outbox.InOrder(id))
			done <- err
		}()
	}
	for range want {
		s.must(<-done)
	}
	s.drain(box)
	s.wantInAnyOrder(&to, want...)
}

func outboxesKeepToTheirOwnEvents(s scene) {
	var to target
	r := s.replica()
	if names, err := outbox.Names(s.Context(), r.Guard); names != nil || err != nil {
		s.Fatalf("before any table: %q, %v", names, err)
	}
	other, err := outbox.Open[string](s.Context(), r.Guard, "Events$now", nil, outbox.Paused())
	s.must(err)
	defer other.Close()
	box := s.open(r, to.take)
	s.post(other, "theirs", outbox.ID("a"), outbox.InOrder("k"))
	s.post(box, "ours", outbox.ID("a"), outbox.InOrder("k"))
	s.drain(box)
	s.want(&to, "ours")
	if names, err := outbox.Names(s.Context(), r.Guard); !slices.Equal(names, []string{"Events$now"}) || err != nil {
		s.Errorf("Names = %q, %v", names, err)
	}
}

func eventsAreEncrypted(s scene) {
	const secret = "4242424242424242"
	old := newKey()
	r := s.replica(onceward.Encrypt(old))
	box := s.open(r, func(context.Context, string) error { return onceward.Permanent(errors.New("refused " + secret)) })
	id := s.post(box, secret)
	s.drain(box)
	s.must(box.Close())
	var data, reason []byte
	s.must(r.db.QueryRowContext(s.Context(), "SELECT data, reason FROM "+s.database.Table+"_outbox").Scan(&data, &reason))
	if len(reason) == 0 || bytes.Contains(append(data, reason...), []byte(secret)) {
		s.Fatalf("the table has %q and %q", data, reason)
	}

	if e := s.find(s.open(s.replica(), nil, outbox.Paused()), id); e.Err == nil || e.Data != nil {
		s.Errorf("with no key: %+v", e)
	}
	var to target
	box = s.open(s.replica(onceward.Encrypt(newKey(), old)), to.take)
	s.must(box.Retry(s.Context(), id))
	s.drain(box)
	s.want(&to, secret)
}

func aNewerSchemaIsRefused(s scene) {
	r := s.replica()
	s.open(r, nil, outbox.Paused())
	s.sql(r, "UPDATE $outbox_schema SET version = 2")
	_, err := outbox.Open[string](s.Context(), r.Guard, "events", nil, outbox.Paused())
	if err == nil || !strings.Contains(err.Error(), "_outbox") || !strings.Contains(err.Error(), "2") {
		s.Errorf("Open returned %v", err)
	}
}

func anOpenTransactionStallsNothing(s scene) {
	var to target
	r := s.replica()
	box := s.open(r, to.take)
	tx := s.begin(r)
	s.postTx(box, tx, "slow", outbox.InOrder("k"))
	s.postTx(box, tx, "slow too", outbox.ID("slow"))
	others := numbered("quick ", 20)
	for i, event := range others {
		s.post(box, event, [][]outbox.PostOption{nil, {outbox.InOrder("k")}}[i%2]...)
	}
	s.drain(box)
	s.wantInAnyOrder(&to, others...)
	s.must(tx.Commit())
	s.drain(box)
	s.wantInAnyOrder(&to, append(others, "slow", "slow too")...)
}

func postersDoNotDeadlock(s scene) {
	var to target
	r := s.replica()
	box := s.open(r, to.take)
	one, two := s.begin(r), s.begin(r)
	s.postTx(box, one, "1a", outbox.InOrder("a"))
	s.postTx(box, two, "2b", outbox.InOrder("b"))
	s.postTx(box, one, "1b", outbox.InOrder("b"))
	s.postTx(box, two, "2a", outbox.InOrder("a"))
	s.must(one.Commit())
	s.must(two.Commit())
	s.drain(box)
	s.wantInAnyOrder(&to, "1a", "1b", "2a", "2b")
}

// behindRelay returns the scene as a replica sees it over a link that can fail.
func (s scene) behindRelay() (scene, *testserver.Relay) {
	relay := testserver.StartRelay(s, s.database.Server.Addr)
	s.database.DSN = relay.Via(s.database.DSN)
	return s, relay
}

func aLostReplyLosesNoEvent(s scene) {
	var to target
	linked, relay := s.behindRelay()
	box := s.open(linked.replica(onceward.Lease(time.Second)), to.take)
	events := numbered("e", 30)
	for _, event := range events {
		relay.DropReplies(1)
		s.eventually("it is posted", func() bool {
			id, err := box.Post(s.Context(), event, outbox.ID(event), outbox.InOrder("k"))
			if (id != "") != (err == nil || errors.Is(err, onceward.ErrInDoubt)) {
				s.Errorf("Post = %q, %v", id, err)
			}
			return err == nil
		})
	}
	s.drain(box)
	if got := slices.Compact(to.got()); !slices.Equal(got, events) || relay.Dropped() == 0 {
		s.Errorf("after %d lost replies the target got %q", relay.Dropped(), got)
	}
}

func postsThatWouldGoAstrayAreRefused(s scene) {
	var to target
	var box *outbox.Outbox[string]
	r := s.replica()
	s.open(r, nil, outbox.Paused()) // so that the tables exist
	_, err := sqlstore.DoTx(s.Context(), r.Guard, "outer", "k", func(ctx context.Context, _ *sql.Tx) (id string, err error) {
		box, err = outbox.Open(ctx, r.Guard, "events", func(ctx context.Context, event string) error {
			if _, err := box.Post(ctx, "again", outbox.ID(outbox.AttemptFrom(ctx).ID)); err == nil {
				s.Error("an event posted its own id")
			}
			if event == "first" { // Open's transaction is long over, and this must not join it
				_, err := box.Post(ctx, "next")
				return err
			}
			return to.take(ctx, event)
		})
		s.must(err)
		if _, err := onceward.Do(ctx, r.Guard, "inner", "k", func(ctx context.Context) (string, error) { return box.Post(ctx, "nested") }); err == nil {
			s.Error("a nested call posted outside the transaction")
		}
		return box.Post(ctx, "first")
	})
	s.must(err)
	defer box.Close()
	s.drain(box)
	s.want(&to, "next")
}

func aPostThatFailsStoresNothing(s scene) {
	r := s.replica()
	box, accepted := s.open(r, nil, outbox.Paused()), 0
	for i := range 100 {
		ctx, cancel := context.WithTimeout(s.Context(), time.Duration(i)*10*time.Microsecond)
		if _, err := box.Post(ctx, "e"); err == nil {
			accepted++
		}
		cancel()
	}
	if n := s.rows(r); n != accepted {
		s.Errorf("%d posts were accepted, and %d stored", accepted, n)
	}
}
