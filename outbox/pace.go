package outbox

import (
	"sync"
	"time"

	"github.com/onceward/onceward/internal/backoff"
	"github.com/onceward/onceward/internal/eventtable"
)

const (
	// Polls find what this replica was not told of. They slow down while they find nothing.
	firstPoll = 2 * time.Millisecond
	busyPoll  = 5 * time.Millisecond
	idlePoll  = 250 * time.Millisecond

	// A claim takes as many events as the workers will likely start in this time, up to mostClaimed.
	claimAhead  = 25 * time.Millisecond
	mostClaimed = 256

	// commitLag is how many milliseconds a search starts before the last one ended, for the
	// posts that were then committing. Slower ones are left to the next poll.
	commitLag = 20
)

// A pace decides when the courier asks the database for events, and for how many.
type pace struct {
	workers int
	backoff backoff.Policy
	changed chan struct{}

	mu sync.Mutex // owns the rest
	// First attempts and retries have a queue each, so that events which always fail do not slow down new ones.
	queues    [2]queue
	last      eventtable.State // the queue that was searched last
	nextPoll  time.Time
	interval  time.Duration // from that poll to the one after
	lastFound time.Time
	typical   time.Duration // how long attempts take, or zero if unknown
}

type queue struct {
	due       time.Time // when it is worth a search, or zero if only a poll can tell
	since     int64     // see eventtable.Search
	target    backoff.Health
	nextProbe time.Time
	newest    bool // whether the last probe took the newest event
	costly    bool // whether a failure since the last success has failed its event for good
	hasMore   bool // whether the last search left events
}

func newPace(c *config) *pace {
	return &pace{workers: c.workers, backoff: c.backoff, changed: make(chan struct{}, 1), interval: firstPoll}
}

func (q *queue) expect(due time.Time) {
	if q.due.IsZero() || due.Before(q.due) {
		q.due = due
	}
}

// expect notes that an event of this state is due after a delay.
func (p *pace) expect(state eventtable.State, delay time.Duration) {
	if delay > 0 {
		delay = min(delay, time.Hour) + 2*time.Millisecond // as the table rounds it
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	p.queues[state].expect(time.Now().Add(delay))
	signal(p.changed)
}

// lookSoon polls quickly for a while.
func (p *pace) lookSoon() {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.hasten(firstPoll)
}

func (p *pace) hasten(interval time.Duration) {
	p.interval = min(p.interval, interval)
	if soon := time.Now().Add(interval); soon.Before(p.nextPoll) {
		p.nextPoll = soon
		signal(p.changed)
	}
}

// next says what to do now: poll, make a search whose Limit is above zero, or wait.
func (p *pace) next(freeWorkers int) (poll bool, s eventtable.Search, wait time.Duration) {
	p.mu.Lock()
	defer p.mu.Unlock()
	now := time.Now()
	wait = p.nextPoll.Sub(now)
	if wait <= 0 {
		return true, s, 0
	}
	for _, state := range [...]eventtable.State{1 - p.last, p.last} {
		q := &p.queues[state]
		if q.due.IsZero() {
			continue
		}
		until := q.due.Sub(now)
		if q.target.Down() {
			until = max(until, q.nextProbe.Sub(now))
		}
		if until <= 0 {
			return false, p.search(state, freeWorkers), 0
		}
		wait = min(wait, until)
	}
	return false, s, wait
}

func (p *pace) search(state eventtable.State, freeWorkers int) eventtable.Search {
	q := &p.queues[state]
	p.last, q.due = state, time.Time{}
	s := eventtable.Search{State: state, Since: q.since, Limit: p.wanted(freeWorkers)}
	if q.target.Down() {
		// Every other probe takes the newest event, in case it is the old ones that are at fault.
		q.nextProbe, q.newest = time.Now().Add(q.target.Pause(p.backoff)), !q.newest
		s.Limit, s.Newest = min(q.probeSize(state), freeWorkers), q.newest
	}
	return s
}

// probeSize is more than one, or a few events that always fail would keep sound ones waiting
// for minutes. An event has only one first attempt, so those cannot add up to a storm.
func (q *queue) probeSize(state eventtable.State) int {
	switch {
	case q.target.Hanging(), q.costly:
		return 1
	case state == eventtable.Ready:
		return 16
	default:
		return 4
	}
}

// wanted returns how many events the workers will likely start soon.
func (p *pace) wanted(freeWorkers int) int {
	if p.typical > 0 {
		freeWorkers += int(min(time.Duration(p.workers)*claimAhead/p.typical, mostClaimed))
	}
	return min(freeWorkers, mostClaimed)
}

// room returns how many new events may go straight to the workers: none, if older ones wait.
func (p *pace) room(freeWorkers int) int {
	p.mu.Lock()
	defer p.mu.Unlock()
	if q := &p.queues[eventtable.Ready]; q.hasMore || q.target.Down() {
		return 0
	}
	return p.wanted(freeWorkers)
}

// polled takes what a poll saw. Polls get at most a tenth of the time.
func (p *pace) polled(o eventtable.Outlook, took time.Duration) {
	p.mu.Lock()
	defer p.mu.Unlock()
	now := time.Now()
	for state, next := range o.Next {
		q := &p.queues[state]
		q.since = o.Now - commitLag
		if next.Valid {
			q.since = min(q.since, next.V)
			q.expect(now.Add(time.Duration(min(next.V-o.Now, time.Hour.Milliseconds())) * time.Millisecond))
		}
	}
	p.nextPoll = now.Add(max(p.interval, min(10*took, idlePoll)))
	p.interval = min(2*p.interval, idlePoll)
}

// searched takes what a search found, and how many of those events this replica then won.
func (p *pace) searched(s eventtable.Search, found []eventtable.Claim, won int) {
	p.mu.Lock()
	defer p.mu.Unlock()
	q := &p.queues[s.State]
	q.hasMore = len(found) == s.Limit
	if len(found) == 0 {
		return
	}
	p.lastFound, p.interval = time.Now(), min(p.interval, busyPoll)
	if q.hasMore || won < len(found) {
		q.expect(p.lastFound)
	} else {
		p.hasten(busyPoll)
	}
	if !s.Newest {
		q.since = max(q.since, found[len(found)-1].Due-commitLag)
	}
}

// idle reports whether no event has been found for a while.
func (p *pace) idle() bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	return time.Since(p.lastFound) > idlePoll
}

// overrun notes that claimed events had to wait far longer than was expected.
func (p *pace) overrun() {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.typical = 0
}

func (p *pace) down(state eventtable.State) bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.queues[state].target.Down()
}

func (p *pace) succeeded(took time.Duration) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.lastFound = time.Now()
	if p.typical == 0 {
		p.typical = took
	}
	p.typical = max(p.typical+(took-p.typical)/8, time.Microsecond)
	for i := range p.queues {
		if p.queues[i].target.Down() {
			signal(p.changed)
		}
		p.queues[i].target, p.queues[i].costly = backoff.Health{}, false
	}
}

// failed reports whether the target has just gone down.
func (p *pace) failed(state eventtable.State, timedOut, forGood bool) (wentDown bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	q := &p.queues[state]
	q.costly = q.costly || forGood
	return q.target.Failed(timedOut)
}
