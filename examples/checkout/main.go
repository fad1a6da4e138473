// Checkout is a shop that is killed in the middle of an order, and finishes that order by itself
// when it starts again. docs/flows.md walks through it.
//
//	go run ./examples/checkout
//
// The shop is checkout.go, server.go and payments.go. The other files play its clients, its
// payment provider and its crash.
package main

import (
	"log"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"time"

	"github.com/onceward/onceward/oncehttp"
)

func main() {
	if isShop() {
		log.Fatal(runShop())
	}
	if err := run(log.New(os.Stdout, "", 0)); err != nil {
		log.Fatal(err)
	}
}

func run(out *log.Logger) error {
	defer time.AfterFunc(2*time.Minute, func() { log.Fatal("the example is stuck") }).Stop()
	dir, err := os.MkdirTemp("", "checkout")
	if err != nil {
		return err
	}
	defer func() { _ = os.RemoveAll(dir) }()
	dbPath := filepath.Join(dir, "shop.db")

	provider := newProvider(out)
	server := httptest.NewServer(provider.handler())
	defer server.Close()

	out.Print("1. The shop is killed while it waits for the provider.")
	shop, err := startShop(dbPath, server.URL)
	if err != nil {
		return err
	}
	answer := shop.post(http.DefaultTransport, Order{ID: "order-1", Item: "lamp", Cents: 4200})
	makeCharge := <-provider.queue
	shop.kill()
	out.Print("client:   ", <-answer)
	makeCharge()

	out.Print("\n2. The shop starts again, and the client does not retry.")
	if shop, err = startShop(dbPath, server.URL); err != nil {
		return err
	}
	defer shop.kill()
	id, err := shop.awaitShipment("lamp")
	if err != nil {
		return err
	}
	out.Print("shop:     has shipped the lamp for ", id)

	out.Print("\n3. The lamp is ordered again, and the provider times out.")
	retrying := &oncehttp.Transport{MaxAttempts: 60}
	answer = shop.post(retrying, Order{ID: "order-2", Item: "lamp", Cents: 4200})
	makeCharge = <-provider.queue
	<-provider.missed // the shop has given up waiting, and has asked
	makeCharge()
	out.Print("client:   ", <-answer)

	out.Print("\n4. The first client comes back at last, with the same key.")
	out.Print("client:   ", <-shop.post(retrying, Order{ID: "order-1", Item: "lamp", Cents: 4200}))

	out.Print("\n5. The provider's ledger has one charge for each order.")
	provider.printLedger()
	return nil
}
