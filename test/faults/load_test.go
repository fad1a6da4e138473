//go:build unix

package faults_test

import (
	"context"
	"fmt"
	"math/rand/v2"
	"sync"
	"time"
)

const (
	orderEvery   = 25 * time.Millisecond
	mostOrders   = 5000
	mostInFlight = 128
)

// startLoad sends each new order to two proxies at once, and an earlier one to
// the third. It does not wait for answers, so a paused proxy holds up no others.
func (f *fleet) startLoad() (stop func()) {
	ctx, cancel := context.WithCancel(f.t.Context())
	var clients sync.WaitGroup
	slots := make(chan struct{}, mostInFlight)
	send := func(proxy, order int) {
		slots <- struct{}{}
		clients.Go(func() {
			defer func() { <-slots }()
			f.order(f.proxy(proxy), fmt.Sprint("order-", order))
		})
	}
	clients.Go(func() {
		random := rand.New(rand.NewPCG(1, 2))
		for n := 0; n < mostOrders && ctx.Err() == nil; n++ {
			send(n, n)
			send(n+1, n)
			send(n+2, random.IntN(n+1))
			time.Sleep(orderEvery)
		}
	})
	return func() {
		cancel()
		clients.Wait()
	}
}
