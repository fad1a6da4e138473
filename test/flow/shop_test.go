package flow_test

import (
	"context"
	"database/sql"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"time"

	"github.com/onceward/onceward"
	"github.com/onceward/onceward/flow"
	"github.com/onceward/onceward/test/connect"
)

const (
	// callers is how many orders a process submits at once.
	callers = 32
	// shopLease must outlast the stalls of a busy machine, which would count as deaths.
	shopLease = 3 * time.Second
)

// shopOrders tell a child how to keep its shop.
type shopOrders struct {
	Database          connect.Database
	Process, Provider string
	Reconcile         bool
	// Pool, if set, limits its connections.
	Pool int
	// Log is a file of its own, with a line when an attempt begins and when a step or an undo has its outcome.
	Log string
}

// A shop is a process that takes orders and runs their flows.
type shop struct {
	shopOrders
	replica
	log   *os.File
	flows map[string]*flow.Flow[order, string]
}

// keepShop runs until it is killed.
func keepShop(ctx context.Context, text []byte) (err error) {
	s := &shop{flows: map[string]*flow.Flow[order, string]{}}
	if err := json.Unmarshal(text, &s.shopOrders); err != nil {
		return err
	}
	if s.log, err = os.Create(s.Log); err != nil {
		return err
	}
	s.replica, err = dial(ctx, s.Database, onceward.Lease(shopLease), onceward.Observe(s.observe))
	if err != nil {
		return err
	}
	if s.Pool > 0 {
		s.db.SetMaxOpenConns(s.Pool)
	}
	for name, ttl := range map[string]time.Duration{lasting: 0, brief: shopLease / 6} {
		if s.flows[name], err = flow.Open(ctx, s.Guard, name, s.checkout, flow.TTL(ttl), quickBackoff); err != nil {
			return err
		}
	}
	failed := make(chan error)
	for range callers {
		go func() {
			if err := s.takeOrders(ctx); err != nil {
				failed <- err
			}
		}()
	}
	select {
	case err := <-failed:
		return err
	case <-ctx.Done():
		return ctx.Err()
	}
}

func (s *shop) observe(_ context.Context, e onceward.Event) {
	if e.Kind == onceward.KindRan || e.Kind == onceward.KindReplayed {
		fmt.Fprintln(s.log, "ended", e.Key)
	}
}

// takeOrders submits each order once, whatever comes of it.
func (s *shop) takeOrders(ctx context.Context) error {
	last := report{Process: s.Process}
	for {
		o, err := ask[*order](s.Provider+"/next", last)
		if o == nil || err != nil {
			return err
		}
		last = report{s.Process, o.Key, s.submit(ctx, *o)}
	}
}

// These are outcomes, besides a result and the text of a permanent error.
const (
	unknown = ""
	stored  = "stored"
)

func (s *shop) submit(ctx context.Context, o order) string {
	f := s.flows[o.Flow]
	outcome, err := stored, error(nil)
	switch o.Entry {
	case byRun:
		outcome, err = f.Run(ctx, o.Key, o)
	case byStart:
		err = f.Start(ctx, o.Key, o)
	case inCommittedTx, inRolledBackTx:
		err = s.transact(ctx, o.Key, sql.LevelDefault, func(ctx context.Context) error {
			err := errors.Join(s.book(ctx, o.Key, "order"), f.Start(ctx, o.Key, o))
			if o.Entry == inRolledBackTx {
				return errRolledBack
			}
			return err
		})
	}
	switch {
	case err == nil:
		return outcome
	case errors.Is(err, flow.ErrPending), errors.Is(err, onceward.ErrResultNotKept):
		return stored
	case onceward.IsPermanent(err), errors.Is(err, onceward.ErrMismatch):
		return err.Error()
	default:
		return unknown
	}
}

func (s *shop) checkout(ctx context.Context, o order) (string, error) {
	fmt.Fprintln(s.log, "began", o.Key)
	at := attempt{s, o, time.Now().UnixNano()}
	if _, err := at.step(ctx, "reserve", at.undo("release")); err != nil {
		return "", err
	}
	unbook := flow.Undo(func(ctx context.Context, key string) error { return s.book(ctx, key, "unbook") }, flow.InTx())
	book := func(ctx context.Context) (string, error) { return o.Key, s.book(ctx, o.Key, "book") }
	if _, err := flow.Step(ctx, "book", book, flow.InTx(), unbook); err != nil {
		return "", err
	}
	if _, err := at.step(ctx, "charge", at.undo("refund")); err != nil {
		return "", err
	}
	return at.step(ctx, "ship")
}

// An attempt makes the requests of one run of the flow's function.
type attempt struct {
	*shop
	order order
	began int64
}

func (a attempt) step(ctx context.Context, what string, opts ...flow.StepOption) (string, error) {
	return flow.Step(ctx, what, func(ctx context.Context) (string, error) { return a.act(ctx, what, "") }, append(opts, a.onDoubt(what))...)
}

func (a attempt) undo(what string) flow.StepOption {
	return flow.Undo(func(ctx context.Context, receipt string) error {
		_, err := a.act(ctx, what, receipt)
		return err
	}, a.onDoubt(what))
}

func (a attempt) send(ctx context.Context, path, what, undoes string) (reply, error) {
	return ask[reply](a.Provider+path, request{a.Process, a.order, what, onceward.CallFrom(ctx).ProviderKey(), undoes, a.began})
}

func (a attempt) act(ctx context.Context, what, undoes string) (string, error) {
	switch got, err := a.send(ctx, "/act", what, undoes); {
	case err != nil:
		return "", onceward.InDoubt(err)
	case got.Later:
		return "", onceward.NotDone(errors.New("later"))
	case got.Declined:
		return "", onceward.Permanent(onceward.NotDone(errors.New(what + " declined")))
	default:
		return got.Receipt, nil
	}
}

func (a attempt) onDoubt(what string) flow.StepOption {
	if !a.Reconcile {
		return flow.OnDoubt(onceward.Hold)
	}
	return flow.OnDoubt(onceward.Reconcile(func(ctx context.Context, _ onceward.Entry) (onceward.Verdict, error) {
		_, isUndo := undoes[what]
		switch got, err := a.send(ctx, "/find", what, ""); {
		case err != nil:
			return onceward.Verdict{}, err
		case got.Receipt == "":
			return onceward.DidNotHappen(), nil
		case isUndo:
			return onceward.Happened(struct{}{}), nil
		default:
			return onceward.Happened(got.Receipt), nil
		}
	}))
}
