package onceward_test

import (
	"bytes"
	"context"
	"database/sql"
	"errors"
	"fmt"
	"log/slog"
	"strings"
	"testing"
	"time"

	"github.com/onceward/onceward"
)

// counted wraps a function that returns the number of its run.
func counted[In any](t *testing.T, g *onceward.Guard, opts ...onceward.WrapOption) func(In) (int, error) {
	t.Helper()
	runs := 0
	wrapped, err := onceward.Wrap(g, "op", func(context.Context, In) (int, error) { runs++; return runs, nil }, opts...)
	if err != nil {
		t.Fatal(err)
	}
	return func(in In) (int, error) { return wrapped(t.Context(), in) }
}

// wantRuns calls with each argument, and checks which run answered it.
func wantRuns[In any](t *testing.T, want string, args []In, opts ...onceward.WrapOption) {
	t.Helper()
	call, got := counted[In](t, newGuard(t, newStore()), opts...), ""
	for _, arg := range args {
		switch run, err := call(arg); {
		case errors.Is(err, onceward.ErrMismatch):
			got += "x"
		case err != nil:
			t.Fatal(err)
		default:
			got += fmt.Sprint(run)
		}
	}
	if got != want {
		t.Errorf("%+v were answered by runs %s, want %s", args, got, want)
	}
}

type (
	pair    struct{ A, B int }
	account struct {
		ID    int
		Token string
	}
	payment struct {
		pair
		From *account
		Done chan bool
	}
)

func TestFilters(t *testing.T) {
	pairs := []pair{{1, 2}, {1, 3}, {3, 2}, {1, 2}}
	wantRuns(t, "1231", pairs)
	wantRuns(t, "1121", pairs, onceward.Include("A"))
	wantRuns(t, "1121", pairs, onceward.Exclude("B"))
	wantRuns(t, "1111", pairs, onceward.Exclude("A", "B"))
	wantRuns(t, "1x21", pairs, onceward.Include("A"), onceward.CheckRest())
	wantRuns(t, "1x21", pairs, onceward.Exclude("B"), onceward.CheckRest())

	payments := []*payment{{From: &account{1, "a"}}, {From: &account{1, "b"}}, {From: &account{2, "a"}}, {pair: pair{A: 1}}, {}, nil}
	wantRuns(t, "112334", payments, onceward.Include("From.ID"), onceward.AllowEmpty())
	wantRuns(t, "112345", payments, onceward.Exclude("From.Token", "Done"))
	wantRuns(t, "123445", payments, onceward.Include("From.ID", "From"), onceward.AllowEmpty())
	wantRuns(t, "111213", payments, onceward.Include("A"), onceward.AllowEmpty())
}

func TestBadFilterIsRefusedWhenWrapped(t *testing.T) {
	for want, opts := range map[string][]onceward.WrapOption{
		"together":                     {onceward.Include("A"), onceward.Exclude("B")},
		"its fields are: pair, A, B":   {onceward.Include("a")},
		"its fields are: ID, Token":    {onceward.Exclude("From.Id")},
		"no fields to pick":            {onceward.Include("A.B")},
		"every call would share one k": {onceward.Include()},
	} {
		if _, err := onceward.KeyFunc[payment](newGuard(t, newStore()), "op", opts...); !errors.Is(err, onceward.ErrFilter) || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want ErrFilter with %q", err, want)
		}
	}
}

func wantWrapError[In, Out any](t *testing.T, want string) {
	t.Helper()
	_, err := onceward.Wrap(newGuard(t, newStore()), "op", func(context.Context, In) (out Out, _ error) { return out, nil })
	if err == nil || !strings.Contains(err.Error(), want) {
		t.Errorf("got %v, want %q", err, want)
	}
}

type customer struct{ ID, Seen int }

func (customer) String() string           { return "a customer" }
func (c customer) IdempotencyKey() string { return fmt.Sprint(c.ID) }

func TestUnusableTypesAreRefusedByName(t *testing.T) {
	wantWrapError[payment, int](t, "payment.Done")
	wantWrapError[struct{ Hooks []func() }, int](t, "argument.Hooks[]")
	wantWrapError[struct{ Ctx context.Context }, int](t, "argument.Ctx")
	wantWrapError[struct {
		customer
		Amount int
	}, int](t, "embeds customer")

	wantWrapError[int, []struct{ id int }](t, "[].id is unexported")
	wantWrapError[int, *payment](t, "payment.Done")
	wantWrapError[int, struct{ Err error }](t, "result.Err")
	wantWrapError[int, struct {
		time.Time
		ID int
	}](t, "embeds Time")
	wantWrapError[int, map[pair]int](t, "keys of type")
	wantWrapError[int, struct {
		Secret string `json:"-"`
	}](t, "result.Secret")
}

func TestTypeCanStateItsIdentity(t *testing.T) {
	customers := []customer{{1, 1}, {1, 2}, {2, 1}, {0, 0}, {0, 1}}
	wantRuns(t, "11233", customers)
	wantRuns(t, "1x23x", customers, onceward.CheckRest())
	wantRuns(t, "12131", customers, onceward.Include("Seen"))
	if _, err := onceward.KeyFunc[customer](newGuard(t, newStore()), "op", onceward.Exclude("Seen")); !errors.Is(err, onceward.ErrFilter) {
		t.Errorf("excluding a field of it: %v", err)
	}
}

type email struct{ address string }

func (e *email) String() string { return strings.ToLower(e.address) }

func TestToString(t *testing.T) {
	type message struct {
		To   *email
		Size *int
		At   time.Time
	}
	now := time.Now()
	messages := []message{{&email{"a"}, new(1), now}, {&email{"A"}, new(1), now.Round(0).UTC()}, {&email{"a"}, new(2), now}, {}}
	wantRuns(t, "1123", messages, onceward.Hash(onceward.ToString))
	wantRuns(t, "1234", messages)

	type visit struct {
		time.Time
		User string
	}
	wantRuns(t, "112", []visit{{now, "a"}, {now.Round(0), "a"}, {now, "b"}}, onceward.Hash(onceward.ToString))
	wantRuns(t, "12", []customer{{ID: 1}, {ID: 2}}, onceward.Hash(onceward.ToString))
}

func TestHasherOfTheGuardAndOfTheFunction(t *testing.T) {
	own := onceward.Hash(onceward.HashFunc(func(parts ...any) (string, error) { return fmt.Sprint(parts), nil }))
	g := newGuard(t, newStore(), own)
	keyOf, _ := onceward.KeyFunc[payment](g, "op", onceward.Include("From.ID", "B"))
	if key, err := keyOf(payment{pair: pair{1, 2}}); key != "[2 0]" {
		t.Errorf("got %q, %v", key, err)
	}
	keyOf, _ = onceward.KeyFunc[payment](g, "op", onceward.Include("B"), onceward.Hash(onceward.HashCode))
	if key, err := keyOf(payment{}); len(key) != 43 {
		t.Errorf("got %q, %v", key, err)
	}
	if _, err := onceward.HasherNamed("md5"); !errors.Is(err, onceward.ErrHashStrategy) {
		t.Errorf("got %v", err)
	}
}

func TestNeitherArgumentNorResultIsShared(t *testing.T) {
	runs := 0
	wrapped, err := onceward.Wrap(newGuard(t, newStore()), "op", func(_ context.Context, in []int) (map[string][]int, error) {
		runs++
		in[0]++
		return map[string][]int{"out": in}, nil
	})
	if err != nil {
		t.Fatal(err)
	}
	for range 3 {
		out, err := wrapped(t.Context(), []int{1})
		if err != nil || runs != 1 || out["out"][0] != 2 {
			t.Fatalf("got %v, %v, after %d runs", out, err, runs)
		}
		out["out"][0] = 99
	}
}

func TestFunctionsTTLBeatsTheGuards(t *testing.T) {
	bubble(t, func(t *testing.T, store onceward.Store) {
		g := newGuard(t, store, onceward.TTL(time.Minute))
		brief, lasting := counted[int](t, g), counted[string](t, g, onceward.TTL(0))
		for want := 1; want <= 2; want++ {
			a, _ := brief(1)
			b, _ := lasting("1")
			if a != want || b != 1 {
				t.Errorf("runs %d and %d, want %d and 1", a, b, want)
			}
			time.Sleep(time.Hour)
		}
	})
}

func TestLogTellsOfCallsAndNeverOfArguments(t *testing.T) {
	var log bytes.Buffer
	g := newGuard(t, newStore(), onceward.LogCalls(true), onceward.Hash(onceward.ToString), onceward.Logger(slog.New(slog.NewTextHandler(&log, nil))))
	send, _ := onceward.WrapNoResult(g, "send", func(_ context.Context, to string) error { return onceward.Permanent(errors.New("no " + to)) })
	_, _ = send(t.Context(), "ann"), send(t.Context(), "ann")
	if s := log.String(); !strings.Contains(s, `ran" name=send`) || !strings.Contains(s, `replayed" name=send`) || strings.Contains(s, "ann") {
		t.Errorf("log: %s", s)
	}
}

func TestNilFunctionIsRefusedWhenWrapped(t *testing.T) {
	g := newGuard(t, newStore())
	_, plain := onceward.Wrap[int, int](g, "op", nil)
	_, noArg := onceward.WrapNoArg[int](g, "op", nil)
	_, noResult := onceward.WrapNoResult[int](g, "op", nil)
	if plain == nil || noArg == nil || noResult == nil {
		t.Errorf("got %v, %v and %v", plain, noArg, noResult)
	}
}

type selfNamed struct{ ID, Item string }

func (s selfNamed) IdempotencyKey() string { return s.ID }

func wantKey[In any](t *testing.T, want bool, in In, opts ...onceward.WrapOption) {
	t.Helper()
	keyOf, err := onceward.KeyFunc[In](newGuard(t, newStore()), "op", opts...)
	if err != nil {
		t.Fatal(err)
	}
	if _, err := keyOf(in); (err == nil) != want || (!want && !errors.Is(err, onceward.ErrInvalidKey)) {
		t.Errorf("%+v gave the error %v", in, err)
	}
}

func TestArgumentWhoseIncludedFieldsAreAllEmptyGivesNoKey(t *testing.T) {
	type order struct {
		ID, Item string
		Number   int
		UUID     [16]byte
		Tags     []string
		From     *account
		Row      sql.NullInt64
		At       time.Time
		Any      any
	}
	milk := order{Item: "milk", Tags: []string{}, Any: ""}
	for _, field := range []string{"ID", "UUID", "Tags", "From", "From.ID", "Row", "At", "Any"} {
		wantKey(t, false, milk, onceward.Include(field))
		wantKey(t, false, &milk, onceward.Include(field, "ID"))
		wantKey(t, true, milk, onceward.Include(field), onceward.AllowEmpty())
		wantKey(t, true, milk, onceward.Include(field, "Item"))
	}
	wantKey(t, true, milk, onceward.Include("Number"))
	wantKey(t, true, order{From: &account{}}, onceward.Include("From.ID"))
	wantKey(t, true, order{Row: sql.NullInt64{Valid: true}}, onceward.Include("Row"))
	wantKey(t, false, selfNamed{Item: "milk"})

	// With nothing left out, such arguments are equal, and so one call.
	wantKey(t, true, struct{ A, B string }{}, onceward.Include("A", "B"))
	wantKey(t, true, "")
}
