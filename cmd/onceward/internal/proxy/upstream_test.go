package proxy

import (
	"fmt"
	"net"
	"net/http"
	"strconv"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/onceward/onceward"
)

func TestDoubtStatuses(t *testing.T) {
	r := start(t, Config{DoubtStatuses: []int{502, 504}}, func(w http.ResponseWriter, r *http.Request) {
		status, _ := strconv.Atoi(r.Header.Get("Status"))
		w.Header()[outcomeHeader] = r.Header["Outcome"]
		w.WriteHeader(status)
		say(w, "from the balancer")
	})
	r.post("listed", "Status", "504").want(t, 504, "from the balancer")
	r.wantState("listed", onceward.StateInDoubt)
	r.post("listed", "Status", "504").wantProblem(t, 500, "outcome-unknown", false)
	r.wantRuns(1)

	r.post("other", "Status", "500")
	r.wantState("other", onceward.StateDone)
	r.post("overruled", "Status", "502", "Outcome", "not-done")
	r.wantState("overruled", onceward.StateAbsent)
	r.do(http.MethodGet, "/", "", "Status", "502").want(t, 502, "from the balancer")
}

func TestOldConnectionsAreRetiredWithNoDoubt(t *testing.T) {
	var closed atomic.Int32
	r := prepare(t, echoBody)
	r.upstream.Config.ConnState = func(_ net.Conn, state http.ConnState) {
		if state == http.StateClosed {
			closed.Add(1)
		}
	}
	r.start(Config{UpstreamMaxAge: 2 * time.Millisecond, UpstreamIdle: time.Hour})

	const enough = 200
	var clients sync.WaitGroup
	deadline := time.Now().Add(patience)
	for client := range 8 {
		clients.Go(func() {
			for i := 0; closed.Load() < enough && time.Now().Before(deadline); i++ {
				r.order(fmt.Sprint(client, "-", i)).want(t, http.StatusOK, "tea")
			}
		})
	}
	clients.Wait()
	if got := closed.Load(); got < enough {
		t.Errorf("only %d connections were closed", got)
	}
}
