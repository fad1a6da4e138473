package onceward_test

import (
	"context"
	"errors"
	"fmt"
	"log"

	"github.com/onceward/onceward"
	"github.com/onceward/onceward/store/memstore"
)

func exampleGuard(opts ...onceward.Option) *onceward.Guard {
	g, err := onceward.New(memstore.New(), append(opts, onceward.Logger(nil))...)
	if err != nil {
		log.Fatal(err)
	}
	return g
}

func ExampleDo() {
	g := exampleGuard()
	ctx, replayed := onceward.TrackReplay(context.Background())
	for range 2 {
		receipt, err := onceward.Do(ctx, g, "charge", "order-42", func(context.Context) (string, error) {
			fmt.Println("charging the card")
			return "ch_1", nil
		})
		fmt.Println(receipt, err, replayed())
	}
	// Output:
	// charging the card
	// ch_1 <nil> false
	// ch_1 <nil> true
}

func ExamplePermanentCode() {
	g := exampleGuard()
	for range 2 {
		_, err := onceward.Do(context.Background(), g, "charge", "order-42", func(context.Context) (string, error) {
			fmt.Println("asking the bank")
			return "", onceward.PermanentCode("declined", errors.New("the card was declined"))
		})
		if failure, ok := errors.AsType[*onceward.PermanentError](err); ok {
			fmt.Println(failure.Code)
		}
	}
	// Output:
	// asking the bank
	// declined
	// declined
}

func timesOut(context.Context) (string, error) { return "", context.DeadlineExceeded }

func ExampleReconcile() {
	askProvider := func(_ context.Context, doubted onceward.Entry) (onceward.Verdict, error) {
		return onceward.Happened("the charge for " + doubted.Key), nil
	}
	ctx, g := context.Background(), exampleGuard(onceward.OnDoubt(onceward.Reconcile(askProvider)))

	_, err := onceward.Do(ctx, g, "charge", "order-42", timesOut)
	fmt.Println(errors.Is(err, onceward.ErrInDoubt))
	fmt.Println(onceward.Do(ctx, g, "charge", "order-42", timesOut))
	// Output:
	// true
	// the charge for order-42 <nil>
}

func ExampleGuard_Resolve() {
	ctx, g := context.Background(), exampleGuard()
	_, _ = onceward.Do(ctx, g, "charge", "order-42", timesOut)

	for e, err := range g.List(ctx, onceward.Query{Unfinished: true}) {
		if err == nil && e.State == onceward.StateInDoubt {
			fmt.Println(e.Key, "-", e.Reason)
			err = g.Resolve(ctx, e, onceward.Happened("ch_1"))
		}
		if err != nil {
			log.Fatal(err)
		}
	}
	fmt.Println(onceward.Do(ctx, g, "charge", "order-42", timesOut))
	// Output:
	// order-42 - the work timed out or was cancelled
	// ch_1 <nil>
}

func ExampleGuard_Begin() {
	g := exampleGuard()
	adapter := func(key string) ([]byte, error) {
		call, err := g.Begin(context.Background(), "print", key)
		if err != nil {
			return nil, err
		}
		if call.Replayed() {
			return call.Result()
		}
		defer call.Doubt("the printer panicked")
		fmt.Println("printing")
		result := []byte("job 1")
		return result, call.Complete(result)
	}
	for range 2 {
		result, err := adapter("label-7")
		fmt.Println(string(result), err)
	}
	// Output:
	// printing
	// job 1 <nil>
	// job 1 <nil>
}

func ExampleObserve() {
	g := exampleGuard(onceward.Observe(func(_ context.Context, e onceward.Event) { fmt.Println(e.Name, e.Kind) }))
	for range 2 {
		_, _ = onceward.Do(context.Background(), g, "charge", "order-42", timesOut)
	}
	// Output:
	// charge in-doubt
	// charge refused
}

type Welcome struct {
	User    string
	Subject string
}

func sendWelcome(_ context.Context, w Welcome) error {
	fmt.Println("mailing", w.User)
	return nil
}

func ExampleWrap() {
	type Order struct{ ID, TraceID string }
	place, err := onceward.Wrap(exampleGuard(), "place-order", func(_ context.Context, o Order) (string, error) {
		return "placed under " + o.TraceID, nil
	}, onceward.Exclude("TraceID"))
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(place(context.Background(), Order{"42", "trace-1"}))
	fmt.Println(place(context.Background(), Order{"42", "trace-2"}))
	// Output:
	// placed under trace-1 <nil>
	// placed under trace-1 <nil>
}

func ExampleWrapNoArg() {
	runs := 0
	migrate, err := onceward.WrapNoArg(exampleGuard(), "migrate", func(context.Context) (int, error) { runs++; return runs, nil })
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(migrate(context.Background()))
	fmt.Println(migrate(context.Background()))
	// Output:
	// 1 <nil>
	// 1 <nil>
}

func ExampleKeyFunc() {
	ctx, g := context.Background(), exampleGuard()
	send, _ := onceward.WrapNoResult(g, "welcome", sendWelcome, onceward.Include("User"))
	keyOf, _ := onceward.KeyFunc[Welcome](g, "welcome", onceward.Include("User"))
	_ = send(ctx, Welcome{"user-1", "Hello"})
	_ = send(ctx, Welcome{"user-1", "Hello again"})

	key, _ := keyOf(Welcome{User: "user-1"})
	entry, _ := g.Get(ctx, "welcome", key)
	fmt.Println(entry.State, g.Forget(ctx, entry))
	_ = send(ctx, Welcome{"user-1", "Hello again"})
	// Output:
	// mailing user-1
	// done <nil>
	// mailing user-1
}
