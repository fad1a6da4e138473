package demo

import (
	"fmt"
	"io"
	"strings"
)

func (r round) totals() (orders, doubled, lost int) {
	for _, n := range r.copies {
		orders += n
		switch {
		case n > 1:
			doubled++
		case n == 0:
			lost++
		}
	}
	return orders, doubled, lost
}

func (r round) String() string {
	orders, doubled, lost := r.totals()
	return fmt.Sprintf("  %d orders sent, %d retries\n  the API has %d orders: %d doubled, %d lost\n  copies of each: %s\n",
		orderCount, r.retries, orders, doubled, lost, strings.Trim(fmt.Sprint(r.copies), "[]"))
}

// report prints both rounds, and fails unless each guarded order was made once.
func report(w io.Writer, bare, guarded round) error {
	_, err := fmt.Fprintf(w, `A client places %d orders over a link that loses 1 response in %d.
When it gets no answer it retries, with the same Idempotency-Key.

Without Onceward:  client -> lossy link -> API
%s
With Onceward:     client -> lossy link -> onceward proxy -> API
%s
`, orderCount, loseEvery, bare, guarded)
	if err != nil {
		return err
	}
	if _, doubled, lost := guarded.totals(); doubled+lost > 0 {
		return fmt.Errorf("orders behind the proxy: %d doubled, %d lost", doubled, lost)
	}
	_, err = fmt.Fprintln(w, "Behind the proxy, every order was made exactly once.")
	return err
}
