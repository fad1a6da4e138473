package redisstore_test

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/onceward/onceward"
	"github.com/onceward/onceward/internal/testserver"
	"github.com/onceward/onceward/store/redisstore"
)

func TestSilentServerGivesAnErrorWithinTheContext(t *testing.T) {
	t.Parallel()
	relay := testserver.StartRelay(t, testserver.Redis(t).Addr)
	// Left to itself, this client would outwait the test.
	client := redis.NewClient(&redis.Options{Addr: relay.Addr, ReadTimeout: time.Hour})
	defer client.Close()
	store, err := redisstore.New(t.Context(), client)
	must(t, err)
	claim(t, store, "k")

	relay.BlackHole()
	ctx, cancel := context.WithTimeout(t.Context(), 200*time.Millisecond)
	defer cancel()
	var wg sync.WaitGroup
	for i := range 8 {
		wg.Go(func() {
			if _, err := store.Swap(ctx, 0, record(fmt.Sprint(i))); err == nil {
				t.Error("a write into a black hole succeeded")
			}
		})
	}
	wg.Wait()
	ctx, cancel = context.WithCancel(t.Context())
	time.AfterFunc(50*time.Millisecond, cancel)
	if _, err := store.Get(ctx, "op", "k"); !errors.Is(err, context.Canceled) {
		t.Errorf("got %v, want context.Canceled", err)
	}

	relay.Heal()
	relay.Cut()
	eventually(t, "service returns", serves(t, store))
	must(t, store.Close())
}

func TestServiceReturnsPastForgottenConnections(t *testing.T) {
	t.Parallel()
	relay := testserver.StartRelay(t, testserver.Redis(t).Addr)
	store := open(t, "redis://"+relay.Addr+"?read_timeout=500ms")
	relay.BlackHole()
	var wg sync.WaitGroup
	for i := range 8 {
		wg.Go(func() {
			if _, err := store.Swap(context.Background(), 0, record(fmt.Sprint(i))); err == nil {
				t.Error("a write into a black hole succeeded")
			}
		})
	}
	wg.Wait()
	relay.Heal()
	eventually(t, "service returns", serves(t, store))
}

func TestLostReplyIsOfUnknownFate(t *testing.T) {
	t.Parallel()
	relay := testserver.StartRelay(t, testserver.Redis(t).Addr)
	store := open(t, "redis://"+relay.Addr)
	warm := claim(t, store, "warm") // loads the scripts
	_, err := store.Delete(t.Context(), warm.Name, warm.Key, warm.Version)
	must(t, err)

	rec := record("k")
	relay.DropReplies(1)
	if _, err := store.Swap(t.Context(), 0, rec); err == nil || isNotDone(err) {
		t.Errorf("Swap gave %v, want an error of unknown fate", err)
	}
	wantStored(t, store, rec)
	relay.DropReplies(1)
	if deleted, err := store.Delete(t.Context(), rec.Name, rec.Key, rec.Version); err == nil || isNotDone(err) {
		t.Errorf("Delete gave %t, %v; want an error of unknown fate", deleted, err)
	}
}

func TestRestartKeepsSyncedRecordsAndEndsListings(t *testing.T) {
	t.Parallel()
	server := testserver.Redis(t, "--appendonly", "yes", "--appendfsync", "always")
	store := open(t, server.URL)
	rec := claim(t, store, "k")
	must(t, connect(t, server.Addr).Eval(t.Context(), "for i = 1, 999 do redis.call('SET', i, i) end return 1", nil).Err())
	_, cursor, err := store.List(t.Context(), onceward.Query{}, "")
	must(t, err)

	server.Kill()
	eventually(t, "a refused connection is NotDone", func() bool {
		_, err := store.Swap(t.Context(), 0, record("refused"))
		return isNotDone(err)
	})
	server.Restart()
	eventually(t, "service returns", serves(t, store))
	wantStored(t, store, rec)
	_, _, err = store.List(t.Context(), onceward.Query{}, cursor)
	wantError(t, err, "start it again")
}

func TestFullServerRefusesOnlyNewCalls(t *testing.T) {
	t.Parallel()
	server, ctx := testserver.Redis(t), t.Context()
	store := open(t, server.URL)
	g := guard(t, store)
	_, err := onceward.Do(ctx, g, "op", "k", func(context.Context) (int, error) {
		return 1, connect(t, server.Addr).ConfigSet(ctx, "maxmemory", "1").Err()
	})
	must(t, err)
	if got, err := onceward.Do(ctx, g, "op", "k", func(context.Context) (int, error) { return 2, nil }); got != 1 || err != nil {
		t.Errorf("the replay gave %d, %v", got, err)
	}
	if _, err := store.Swap(ctx, 0, record("new")); !isNotDone(err) {
		t.Errorf("a new claim gave %v, want NotDone", err)
	}
}
