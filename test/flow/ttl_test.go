package flow_test

import (
	"context"
	"strings"
	"time"

	"github.com/onceward/onceward"
	"github.com/onceward/onceward/flow"
)

func theTTLCountsFromTheEnd(s scene) {
	const ttl = 300 * time.Millisecond
	var ran trail
	r, between := s.replica(), s.gate()
	f := s.open(r, func(ctx context.Context, input string) (string, error) {
		if _, err := ran.step(ctx, "reserve "+input); err != nil {
			return "", err
		}
		between.pass()
		return ran.step(ctx, "charge "+input)
	}, flow.TTL(ttl))
	s.must(f.Start(s.Context(), "order", "tea"))
	between.await()
	time.Sleep(2 * ttl)
	if e := s.get(f, "order"); len(e.Steps) != 1 || e.Steps[0].Record.State != onceward.StateDone || e.Steps[0].Record.ExpiresIn != 0 {
		s.Fatalf("an unfinished flow did not keep its step: %+v", e)
	}
	between.open()
	s.drain(f)
	s.eventually("its records have expired", func() bool { return len(s.records(r, flowName)) == 0 })
	s.wantState(f, "order", flow.StateAbsent)

	s.must(f.Start(s.Context(), "order", "coffee"))
	s.drain(f)
	s.want(&ran, "reserve tea", "charge tea", "reserve coffee", "charge coffee")
}

// Another replica ends the flow, and its TTL passes, while the caller cannot reach the store.
func runDoesNotRepeatAFlowThatExpiredUnseen(s scene) {
	var ran trail
	linked, relay := s.behindRelay()
	r, begun := linked.replica(onceward.Lease(shortLease)), s.gate()
	first := s.open(r, func(ctx context.Context, input string) (string, error) {
		begun.pass()
		return ran.echo(ctx, input)
	})
	returned := make(chan error, 1)
	go func() {
		_, err := first.Run(s.Context(), "order", "tea")
		returned <- err
	}()
	begun.await()
	relay.BlackHole()
	second := s.open(s.replica(), ran.echo, flow.TTL(time.Millisecond))
	s.drain(second)
	s.eventually("it has expired", func() bool { return s.get(second, "order").State == flow.StateAbsent })

	r.reconnect(relay)
	begun.open()
	err := receive(s, returned)
	s.drain(second)
	s.want(&ran, "tea")
	s.wantError(err, onceward.ErrResultNotKept)
}

// A process that is frozen just after its post can wake to find no trace of the flow, which has
// run elsewhere and expired. A trigger gives it the same view: a slow post that leaves nothing.
func runDoesNotPostAgainAfterAStall(s scene) {
	var ran trail
	r := s.replica(onceward.Lease(shortLease))
	f := s.open(r, ran.echo, flow.TTL(time.Millisecond))
	s.sql(r, strings.ReplaceAll(`CREATE SEQUENCE $t_posts;
		CREATE FUNCTION $t_stall() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN
			IF nextval(''$t_posts'') > 1 THEN RETURN NEW; END IF;
			PERFORM pg_sleep(1.1);
			RETURN NULL;
		END';
		CREATE TRIGGER stall BEFORE INSERT ON $t_outbox FOR EACH ROW EXECUTE FUNCTION $t_stall()`, "$t", s.database.Table))
	_, err := f.Run(s.Context(), "order", "tea")
	s.want(&ran)
	s.wantError(err, onceward.ErrUnavailable)
}
