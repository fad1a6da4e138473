package audit_test

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/onceward/onceward"
	"github.com/onceward/onceward/internal/audit"
	"github.com/onceward/onceward/test/harness"
)

var cases = map[string]func(scene){
	"pages are in order while others write": pagesAreInOrder,
	"filters":                               filters,
	"a key's history":                       history,
	"two writers lose nothing":              twoWriters,
	"of two verdicts, one is done":          twoVerdicts,
	"the entry comes before the change":     entryComesFirst,
	"a write fails":                         aWriteFails,
	"encryption and rotation":               encryption,
	"retention":                             retention,
	"entries are not keys":                  notKeys,
	"a reconcile under InTx":                reconcileInTx,
}

func pagesAreInOrder(s scene) {
	const count = 300 // more than a page of a SQL store
	var entries []audit.Entry
	for i := range count {
		entries = append(entries, entry(strconv.Itoa(i), "early"))
	}
	s.write(entries...)
	got := s.list(audit.Filter{}, 70, func() { s.write(slices.Repeat([]audit.Entry{entry("late", "late")}, 3)...) })
	keys := map[string]bool{}
	for _, e := range got {
		keys[e.Subject.Key] = true
	}
	if len(got) != count || len(keys) != count || keys["late"] {
		s.Errorf("got %d entries for %d keys, want each of %d once", len(got), len(keys), count)
	}
	if !slices.IsSortedFunc(got, func(a, b audit.Entry) int { return b.Time.Compare(a.Time) }) {
		s.Error("the entries are not newest first")
	}
	if _, _, err := s.trail.Page(s.Context(), audit.Filter{}, "no cursor", 1); !errors.Is(err, audit.ErrCursor) {
		s.Errorf("a bad cursor got %v", err)
	}
}

func filters(s scene) {
	s.write(entry("order-1", "a"))
	s.write(audit.Entry{Actor: "bob", Via: audit.API, Action: audit.Discard, Subject: audit.Event("mail", "\xff\x00"), Reason: "b"})
	_ = s.trail.Do(s.Context(), entry("order-2", "c"), func() error { return errCut })
	for f, want := range map[audit.Filter]string{
		{}: "c b a", {Actor: "ann"}: "c a", {Actor: "an"}: "", {Via: audit.API}: "b", {Action: audit.Discard}: "b",
		{Outcome: audit.Unknown}: "c", {Text: "der-1"}: "a", {Text: "\xff"}: "b", {Text: "mail", Actor: "ann"}: "",
		{NewerThan: time.Hour}: "c b a", {NewerThan: time.Nanosecond}: "", {OlderThan: time.Hour}: "", {OlderThan: time.Nanosecond}: "c b a",
	} {
		s.wantReasons(s.list(f, 1, func() {}), strings.Fields(want)...)
	}
}

func history(s scene) {
	var want []string
	for i := range audit.MaxHistory + 2 {
		s.write(entry("k", strconv.Itoa(i)))
		want = slices.Insert(want, 0, strconv.Itoa(i))
	}
	s.write(entry("k2", "another key"), audit.Entry{Subject: audit.Event("charge", "k"), Reason: "an event"})
	s.wantReasons(s.history("k"), want[:audit.MaxHistory]...)
	s.wantReasons(s.history("k2"), "another key")
	s.wantReasons(s.history("k3"))
}

func twoWriters(s scene) {
	var wg sync.WaitGroup
	for range 2 {
		writer := s.on(s.store)
		wg.Go(func() {
			batch := slices.Repeat([]audit.Entry{entry("k", "")}, 8)
			if err := errors.Join(writer.trail.DoAll(s.Context(), batch, func() []error { return nil })...); err != nil {
				s.Error(err)
			}
		})
	}
	wg.Wait()
	if listed, found := len(s.all()), len(s.history("k")); listed != 16 || found != 16 {
		s.Errorf("of 16 entries, %d are listed, and %d are in the key's history", listed, found)
	}
}

func twoVerdicts(s scene) {
	seen := s.doubt("k")
	var wg sync.WaitGroup
	for _, result := range []string{"1", "2"} {
		operator := s.on(s.store)
		wg.Go(func() {
			_ = operator.trail.Do(s.Context(), entry("k", result), func() error {
				return operator.guard.Resolve(s.Context(), seen, onceward.Happened(onceward.Encoded(result)))
			})
		})
	}
	wg.Wait()
	said := map[audit.Outcome]string{}
	for _, e := range s.history("k") {
		said[e.Outcome] = e.Reason
	}
	if stored := string(s.get("k").Result); said[audit.Done] != stored || said[audit.Changed] == "" {
		s.Errorf("the key holds %q, and the trail says %v", stored, said)
	}
}

func entryComesFirst(s scene) {
	ctx, leave := context.WithCancel(s.Context())
	defer leave()
	s.check(s.trail.Do(ctx, entry("k", "why"), func() error {
		if got := s.on(s.store).history("k"); len(got) != 1 || got[0].Outcome != audit.Unknown {
			s.Errorf("during the change, the trail has %+v", got)
		}
		leave()
		return nil
	}))
	if got := s.history("k"); len(got) != 1 || got[0].Outcome != audit.Done {
		s.Errorf("after its caller left, the trail has %+v", got)
	}
}

// aWriteFails breaks each of a resolve's four writes: the entry, the history, the key and the outcome.
func aWriteFails(s scene) {
	for _, c := range []struct {
		nth               int64
		applied, resolved bool
		err               error
		outcome           audit.Outcome // empty for no entry
	}{
		{1, false, false, audit.ErrNotRecorded, ""},
		{1, true, false, audit.ErrNotRecorded, audit.Unknown},
		{2, false, false, audit.ErrNotRecorded, audit.Refused},
		{2, true, false, audit.ErrNotRecorded, audit.Refused},
		{3, false, false, onceward.ErrUnavailable, audit.Unknown},
		{3, true, true, onceward.ErrUnavailable, audit.Unknown},
		{4, false, true, nil, audit.Unknown},
		{4, true, true, nil, audit.Done},
	} {
		key := fmt.Sprint("write ", c.nth, " ", c.applied)
		seen, operator := s.doubt(key), s.on(&badLink{Store: s.store, nth: c.nth, applied: c.applied})
		err := operator.trail.Do(s.Context(), entry(key, ""), func() error {
			return operator.guard.Resolve(s.Context(), seen, onceward.DidNotHappen())
		})
		var outcome audit.Outcome
		for _, e := range s.list(audit.Filter{Text: key}, 10, func() {}) {
			outcome += e.Outcome
		}
		if resolved := s.get(key).Resolved; !errors.Is(err, c.err) || resolved != c.resolved || outcome != c.outcome {
			s.Errorf("%+v: got the error %v and the outcome %q; resolved: %t", c, err, outcome, resolved)
		}
	}
}

func encryption(s scene) {
	first, second := bytes.Repeat([]byte{1}, 32), bytes.Repeat([]byte{2}, 32)
	s.on(s.store, onceward.Encrypt(first)).write(entry("secret key", "secret 1"))
	rotated := s.on(s.store, onceward.Encrypt(second, first))
	rotated.write(entry("secret key", "secret 2"))
	rotated.wantReasons(rotated.history("secret key"), "secret 2", "secret 1")
	for _, rec := range s.records(onceward.Query{}) {
		if strings.Contains(rec.Key+string(rec.Data), "secret") {
			s.Errorf("the store can read %q: %q", rec.Key, rec.Data)
		}
	}
	got := s.on(s.store, onceward.Encrypt(second)).list(audit.Filter{Actor: "ann"}, 10, func() {})
	s.wantReasons(got, "secret 2", "")
	if old := got[1]; old.Unreadable == "" || old.Outcome != audit.Unknown || !old.Time.Equal(rotated.all()[1].Time) {
		s.Errorf("without its key, an entry reads as %+v", old)
	}
}

func retention(s scene) {
	lives := func(want ...time.Duration) {
		s.Helper()
		var got []time.Duration
		for _, rec := range s.records(onceward.Query{Name: audit.Name, KeyPrefix: "e/"}) {
			got = append(got, rec.TTL)
		}
		slices.Sort(got)
		if !slices.Equal(got, want) {
			s.Errorf("the entries live for %v, want %v", got, want)
		}
	}
	s.write(entry("k", "default"))
	service := s.on(s.store).guard
	s.check(service.SetAuditRetention(s.Context(), 0))
	s.write(entry("k", "for ever"))
	lives(0, 0, audit.DefaultRetention) // one is that of the change itself

	s.check(service.SetAuditRetention(s.Context(), 100*time.Millisecond))
	s.write(entry("k", "brief"), entry("other", "brief"))
	harness.Eventually(s.T, "the brief entries, and the other key's history, to expire", func() bool {
		return len(s.records(onceward.Query{Name: audit.Name})) <= 7
	})
	s.wantReasons(s.history("k"), "for ever", "default")
	if service.SetAuditRetention(s.Context(), -1) == nil {
		s.Error("a negative retention was accepted")
	}
}

func notKeys(s scene) {
	s.write(entry("k", "kept"))
	s.check(s.guard.SetAuditRetention(s.Context(), time.Hour))
	for e, err := range s.guard.List(s.Context(), onceward.Query{}) {
		s.Errorf("List yields %+v, %v", e, err)
	}
	if got := s.records(onceward.Query{Unfinished: true}); len(got) > 0 {
		s.Errorf("%d records count as unfinished", len(got))
	}
	for _, rec := range s.records(onceward.Query{}) {
		e, err := s.guard.Get(s.Context(), rec.Name, rec.Key)
		s.check(err)
		s.check(s.guard.Forget(s.Context(), e))
		call, err := s.guard.Begin(s.Context(), rec.Name, rec.Key)
		if err == nil {
			call.Release()
		}
		if !errors.Is(err, onceward.ErrInvalidKey) {
			s.Errorf("a call with the key %q got %v", rec.Key, err)
		}
	}
	s.wantReasons(s.history("k"), "kept")
}

func reconcileInTx(s scene) {
	if !s.guard.SupportsTx() {
		s.Skip("the store has no transactions")
	}
	for key, c := range map[string]struct {
		verdict onceward.Verdict
		workErr error
		want    string
	}{
		"happened":    {onceward.Happened(1), nil, "happened done"},
		"ran":         {onceward.DidNotHappen(), nil, "did-not-happen done"},
		"rolled back": {onceward.DidNotHappen(), errCut, ""},
	} {
		s.doubt(key)
		ask := onceward.Reconcile(func(context.Context, onceward.Entry) (onceward.Verdict, error) { return c.verdict, nil })
		_, err := onceward.Do(s.Context(), s.guard, "charge", key, func(context.Context) (int, error) { return 1, c.workErr },
			onceward.InTx(), onceward.OnDoubt(ask))
		var got string
		for _, e := range s.history(key) {
			got += fmt.Sprint(e.Verdict, " ", e.Outcome)
		}
		if inDoubt := s.get(key).State == onceward.StateInDoubt; !errors.Is(err, c.workErr) || got != c.want || inDoubt != (got == "") {
			s.Errorf("%s: got %v, and the trail says %q; in doubt: %t", key, err, got, inDoubt)
		}
	}
}
