// Serve answers with every problem, for js/test/problems.test.js. GET lists them,
// and POST gets the one whose place in that list is in the header Problem.
package main

import (
	"encoding/json"
	"fmt"
	"log"
	"net"
	"net/http"
	"strconv"

	"github.com/onceward/onceward/internal/problem"
)

var all = []problem.Problem{
	problem.BodyTooLarge(1024),
	problem.BodyUnreadable,
	problem.CallerChanged,
	problem.CallerUnknown("the token has expired"),
	problem.CallerUnverified,
	problem.InProgress,
	problem.JournalFull,
	problem.KeyInvalid("is empty"),
	problem.KeyMissing("Idempotency-Key"),
	problem.KeyReused,
	problem.Misconfigured,
	problem.NoRoute,
	problem.NotCommitted,
	problem.OutcomeUnknown(http.StatusBadGateway, false),
	problem.OutcomeUnknown(http.StatusGatewayTimeout, false),
	problem.OutcomeUnknown(http.StatusInternalServerError, false),
	problem.OutcomeUnknown(http.StatusInternalServerError, true),
	problem.Overloaded,
	problem.ResponseNotKept(http.StatusCreated),
	problem.SignatureInvalid,
	problem.StoreUnavailable,
	problem.TargetInvalid,
	problem.UpstreamUnreachable,
}

func main() {
	http.HandleFunc("GET /", func(w http.ResponseWriter, _ *http.Request) { _ = json.NewEncoder(w).Encode(all) })
	http.HandleFunc("POST /", func(w http.ResponseWriter, r *http.Request) {
		i, _ := strconv.Atoi(r.Header.Get("Problem"))
		all[i].Write(w)
	})
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		log.Fatal(err)
	}
	fmt.Printf("listening on http://%s\n", listener.Addr())
	log.Fatal(http.Serve(listener, nil))
}
