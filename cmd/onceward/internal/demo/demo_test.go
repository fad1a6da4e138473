package demo

import (
	"context"
	"fmt"
	"os"
	"strings"
	"testing"
)

func ExampleRun() {
	if err := Run(context.Background(), os.Stdout); err != nil {
		fmt.Println(err)
	}
	// Output:
	// A client places 12 orders over a link that loses 1 response in 3.
	// When it gets no answer it retries, with the same Idempotency-Key.
	//
	// Without Onceward:  client -> lossy link -> API
	//   12 orders sent, 5 retries
	//   the API has 17 orders: 5 doubled, 0 lost
	//   copies of each: 1 1 2 1 2 1 2 1 2 1 2 1
	//
	// With Onceward:     client -> lossy link -> onceward proxy -> API
	//   12 orders sent, 5 retries
	//   the API has 12 orders: 0 doubled, 0 lost
	//   copies of each: 1 1 1 1 1 1 1 1 1 1 1 1
	//
	// Behind the proxy, every order was made exactly once.
}

func TestADoubledOrLostOrderFailsTheDemo(t *testing.T) {
	for want, copies := range map[string][2]int{
		"1 doubled, 1 lost": {2, 0},
		"1 doubled, 0 lost": {2, 1},
		"0 doubled, 1 lost": {0, 1},
	} {
		var r round
		for i := range r.copies {
			r.copies[i] = 1
		}
		copy(r.copies[:], copies[:])
		var out strings.Builder
		if err := report(&out, r, r); err == nil || !strings.Contains(err.Error(), want) || strings.Contains(out.String(), "exactly once") {
			t.Errorf("%v gave %v after\n%s", copies, err, &out)
		}
	}
}
