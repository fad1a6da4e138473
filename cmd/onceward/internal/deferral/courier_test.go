package deferral

import (
	"errors"
	"net/url"
	"testing"
	"time"

	"github.com/onceward/onceward/internal/admit"
	"github.com/onceward/onceward/internal/backoff"
)

func TestOnlyADeliverysOwnRefusalGetsALongWait(t *testing.T) {
	const old = 48 * time.Hour
	for _, c := range []struct {
		name        string
		status      int
		age         time.Duration
		takesOthers bool
		least, most time.Duration
	}{
		{"refused for days", 500, old, false, 7 * time.Minute, 15 * time.Minute},
		{"refused while young", 400, time.Minute, false, time.Minute, 7 * time.Minute},
		{"the upstream is down", 503, old, false, 0, 0},
		{"503 for this one alone", 503, old, true, 7 * time.Minute, 15 * time.Minute},
	} {
		route := &Route{Upstream: &url.URL{Scheme: "http", Host: "127.0.0.1:1"}}
		if c.takesOthers {
			route.upstream().noteTaken()
		}
		a := answer{Result: admit.Result{Outcome: admit.Released, Status: c.status}}
		hint := backoff.HintOf(noted(a.putOff(route, &request{accepted: time.Now().Add(-c.age), attempt: 100}, errors.New("no"))))
		if hint.Wait < c.least || hint.Wait > c.most || hint.Quiet != (c.most > 0) {
			t.Errorf("%s: got %+v", c.name, hint)
		}
	}
}
