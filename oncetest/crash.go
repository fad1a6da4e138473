package oncetest

import (
	"context"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/onceward/onceward"
)

// patience is how long a process may take to return or crash.
const patience = time.Minute

// A Crash says where the code that is given to [Run] crashes, in one call of a test.
type Crash struct {
	t *testing.T

	mu        sync.Mutex
	ahead     []string // the points to crash at, in their order; under mu
	writes    history  // since the last crash; under mu
	processes []*process
}

// EachCrash calls test with no crash, to learn the points. It then calls it for each point, in
// a subtest of that name. Each call must make a new store and new fakes, give the code under
// test to [Run], and check the effects. A point that does not come again is skipped.
func EachCrash(t *testing.T, test func(*testing.T, *Crash)) {
	t.Helper()
	explore(t, nil, 1, test)
}

// EachCrashTwice is [EachCrash], and after each crash also crashes the restart at each of its
// points. The number of subtests grows with the square of the number of writes.
func EachCrashTwice(t *testing.T, test func(*testing.T, *Crash)) {
	t.Helper()
	explore(t, nil, 2, test)
}

// CrashAt calls test once, with a crash at one point. The restart finds a flow's step in doubt
// after a crash "before the result of step NAME", when its effect has happened, or "after the
// claim of step NAME", when it has not. The test fails if the point never comes.
func CrashAt(t *testing.T, point string, test func(*testing.T, *Crash)) {
	t.Helper()
	if points, reached := try(t, []string{point}, test); !reached {
		t.Errorf("oncetest: nothing crashed, since %q is not among the points:%s", point, list(points))
	}
}

// explore runs the test on t itself, so that go test -run can pick a subtest and still find it.
func explore(t *testing.T, plan []string, crashes int, test func(*testing.T, *Crash)) {
	t.Helper()
	failedBefore := t.Failed()
	points, reached := try(t, plan, test)
	switch {
	case t.Failed() && !failedBefore:
		return
	case !reached:
		t.Skip("oncetest: this point did not come again")
	case len(plan) == 0 && len(points) == 0:
		t.Fatal("oncetest: there is no point to crash at: the test must call oncetest.Run, and use the Guard that it gives")
	case len(plan) == crashes:
		return
	}
	for _, point := range points {
		t.Run(point, func(t *testing.T) { explore(t, append(slices.Clip(plan), point), crashes, test) })
	}
}

// try returns the points since the last crash, and whether all of the plan's came.
func try(t *testing.T, plan []string, test func(*testing.T, *Crash)) (points []string, reached bool) {
	t.Helper()
	c := &Crash{t: t, ahead: plan}
	defer func() {
		for _, p := range c.processes {
			if !p.dismiss() {
				t.Error("oncetest: a function that was given to Run does not return when its context ends")
			}
		}
	}()
	test(t, c)
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.writes.points(), len(c.ahead) == 0
}

// Run calls fn as a process, with a new Guard on the store. If that crashes, Run calls fn again
// with another Guard, as a restart would. It returns what the call that did not crash returns.
//
// At a crash, the process stops where it is, and its deferred functions do not run. Its open
// transactions roll back, and its leases lapse at once. Work on its other goroutines first gets
// as far as the store. Once the test has returned, the process is let go to clean up, with its
// context ended and no store. So fn must return its errors, and not report them to t.
//
// fn should open its outboxes and flows, wait for their work, and close them. It has a minute.
// The options are the Guard's. It logs nothing by default, and its lease is always an hour.
func Run[T any](c *Crash, store onceward.Store, fn func(context.Context, *onceward.Guard) (T, error), opts ...onceward.Option) (T, error) {
	c.t.Helper()
	for {
		p, err := newProcess(c, store, opts)
		if err != nil {
			c.t.Fatalf("oncetest: %v", err)
		}
		c.processes = append(c.processes, p)
		var result T
		var fnErr error
		p.start(func(ctx context.Context) { result, fnErr = fn(ctx, p.guard) })

		select {
		case <-p.crashed:
		case <-p.exited:
		case <-time.After(patience):
			c.t.Fatalf("oncetest: the function has not returned after %v; a flow that is parked keeps Drain waiting", patience)
		}
		if !isClosed(p.crashed) {
			if !p.returned {
				c.t.Fatal("oncetest: the function ended its goroutine; it must return its errors")
			}
			return result, fnErr
		}
		if err := p.clearUp(c.t.Context()); err != nil {
			c.t.Fatalf("oncetest: the store failed after the crash: %v", err)
		}
	}
}

// add numbers a write.
func (c *Crash) add(name string) string {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.writes.add(name)
}

// due reports whether to crash at a point, and if so turns to the next.
func (c *Crash) due(point string) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	if len(c.ahead) == 0 || c.ahead[0] != point {
		return false
	}
	c.ahead, c.writes = c.ahead[1:], history{}
	return true
}

func isClosed(c chan struct{}) bool {
	select {
	case <-c:
		return true
	default:
		return false
	}
}
