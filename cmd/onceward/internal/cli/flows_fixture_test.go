package cli

import (
	"context"
	"encoding/json"
	"errors"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/onceward/onceward"
	"github.com/onceward/onceward/flow"
	"github.com/onceward/onceward/store/sqlitestore"
)

var (
	errNoAnswer = onceward.InDoubt(errors.New("no answer"))
	errDown     = errors.New("the provider is down")
	errRefused  = onceward.Permanent(errors.New("refused"))
)

// A till is a service that runs its flow, "checkout", while the commands are used. The flow's
// steps are reserve, charge and ship, and the effect of an undo is "-" and its step's result.
// It waits for months between attempts, so a run goes on only if it is woken.
type till struct {
	*testing.T
	url   string
	guard *onceward.Guard
	flow  *flow.Flow[string, string]

	mu      sync.Mutex
	effects []string         // under mu
	faults  map[string]error // what an effect returns next; under mu
}

func newTill(t *testing.T, opts ...onceward.Option) *till {
	s := openTill(t, filepath.Join(t.TempDir(), "app.db"), opts...)
	s.start()
	return s
}

func openTill(t *testing.T, path string, opts ...onceward.Option) *till {
	s := &till{T: t, url: "sqlite:" + path, faults: map[string]error{}}
	store, err := sqlitestore.Open(t.Context(), path)
	s.check(err)
	t.Cleanup(func() { store.Close() })
	s.guard, err = onceward.New(store, append(opts, onceward.Logger(nil))...)
	s.check(err)
	return s
}

func (s *till) start() {
	f, err := flow.Open(s.Context(), s.guard, "checkout", s.checkout, flow.Backoff(10_000*time.Hour, 10_000*time.Hour))
	s.check(err)
	s.Cleanup(func() { f.Close() })
	s.flow = f
}

func (s *till) checkout(ctx context.Context, receipt string) (string, error) {
	for _, name := range []string{"reserve", "charge", "ship"} {
		result, err := flow.Step(ctx, name, func(context.Context) (string, error) { return strings.ToUpper(name), s.act(name) },
			flow.Undo(func(_ context.Context, result string) error { return s.act("-" + result) }))
		if err != nil {
			return "", err
		}
		receipt += " " + result
	}
	return receipt, nil
}

// act takes place unless its fault says that it certainly did not.
func (s *till) act(effect string) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	err := s.faults[effect]
	delete(s.faults, effect)
	if err == nil || errors.Is(err, onceward.ErrInDoubt) {
		s.effects = append(s.effects, effect)
	}
	return err
}

func (s *till) fail(effect string, err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.faults[effect] = err
}

func (s *till) did(want string) {
	s.Helper()
	s.mu.Lock()
	defer s.mu.Unlock()
	if got := strings.Join(s.effects, " "); got != want {
		s.Fatalf("the effects are %q, want %q", got, want)
	}
}

func (s *till) check(err error) {
	s.Helper()
	if err != nil {
		s.Fatal(err)
	}
}

// order starts a run, and waits for it as await does.
func (s *till) order(key string, state flow.State, reason string) {
	s.Helper()
	s.check(s.flow.Start(s.Context(), key, "private"))
	s.await(key, state, reason)
}

// await waits until a run is at rest in this state, with these words in its reason.
func (s *till) await(key string, state flow.State, reason string) flow.Entry {
	s.Helper()
	for deadline := time.Now().Add(time.Minute); ; time.Sleep(5 * time.Millisecond) {
		e, err := s.flow.Get(s.Context(), key)
		s.check(err)
		if e.State == state && !e.Running && strings.Contains(e.Reason, reason) {
			return e
		}
		if time.Now().After(deadline) {
			s.Fatalf("want %s with %q, got %+v", state, reason, e)
		}
	}
}

func (s *till) drain() {
	s.Helper()
	ctx, cancel := context.WithTimeout(s.Context(), time.Minute)
	defer cancel()
	s.check(s.flow.Drain(ctx))
}

// run runs a command that must exit with code, and whose output must have each of the words.
func (s *till) run(code int, command string, words ...string) (stdout string) {
	s.Helper()
	return s.runArgs(code, strings.Fields(command), words...)
}

func (s *till) runArgs(code int, args []string, words ...string) (stdout string) {
	s.Helper()
	var out, errs strings.Builder
	got := Run(s.Context(), slices.Concat(args[:1], []string{"--store", s.url}, args[1:]), nil, &out, &errs)
	all := out.String() + errs.String()
	if got != code || slices.ContainsFunc(words, func(w string) bool { return !strings.Contains(all, w) }) {
		s.Fatalf("%q exited with %d, want %d and %q:\n%s", args, got, code, words, all)
	}
	if strings.ContainsAny(all, "\x1b\u009b") {
		s.Errorf("%q printed a control character: %q", args, all)
	}
	return out.String()
}

func (s *till) json(command string) (views []settledFlowView) {
	s.Helper()
	s.check(json.Unmarshal([]byte(s.run(exitOK, command+" --json")), &views))
	return views
}

// advised returns the command that get advises, and that has these words.
func (s *till) advised(key, words string) string {
	s.Helper()
	for line := range strings.Lines(s.runArgs(exitOK, []string{"flows", "get", "--", "checkout", key}, words)) {
		if command, ok := strings.CutPrefix(line, "  onceward "); ok && strings.Contains(line, words) {
			return strings.TrimSpace(command)
		}
	}
	s.Fatalf("get advises no command with %q", words)
	return ""
}
