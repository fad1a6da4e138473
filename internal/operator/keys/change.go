package keys

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"

	"github.com/onceward/onceward"
	"github.com/onceward/onceward/internal/audit"
	"github.com/onceward/onceward/internal/rpcreply"
	"github.com/onceward/onceward/oncehttp"
)

// Reasons for which a verdict does not suit a record. Stored all the same, it
// would turn every retry into an error.
var (
	ErrNeedsResponse = errors.New("the record is of an HTTP request, and needs a response")
	ErrNeedsResult   = errors.New("the record is of a function call, and needs a result")
	ErrNeedsReply    = errors.New("the record is of an RPC, and needs a reply or a status code")
)

// ErrResolved means that a record holds a verdict, which only a [Correction] replaces.
var ErrResolved = errors.New("it was resolved before")

// A Change is something that an operator does to a record.
type Change interface {
	// Check returns the reason, if any, for which Apply would refuse r as it was
	// read.
	Check(r Record) error
	// Apply changes r, and no later record of its key. It leaves no trace: an [Editor] does.
	Apply(ctx context.Context, g *onceward.Guard, r Record) error
	// Warnings are sentences on what looks like a slip. They do not stop Apply.
	Warnings() []string

	// describe adds what the audit trail says of the change.
	describe(e audit.Entry) audit.Entry
}

// Forget is the [Change] that removes a record, so that its key can run again.
type Forget struct{}

// Check implements [Change].
func (Forget) Check(r Record) error {
	if r.State == onceward.StateRunning {
		return errors.New("it is still running")
	}
	return nil
}

// Apply implements [Change].
func (f Forget) Apply(ctx context.Context, g *onceward.Guard, r Record) error {
	if err := f.Check(r); err != nil {
		return err
	}
	return g.Forget(ctx, r.Entry)
}

// Warnings implements [Change].
func (Forget) Warnings() []string { return nil }

func (Forget) describe(e audit.Entry) audit.Entry {
	e.Action = audit.Forget
	return e
}

// A sort is what a record is of. Each sort stores its outcome in another form.
type sort int

const (
	anySort sort = iota
	aRequest
	aFunction
	anRPC
)

// needs returns r's sort, and the error for a verdict that suits another.
func (r Record) needs() (sort, error) {
	switch {
	case r.IsHTTP():
		return aRequest, ErrNeedsResponse
	case r.IsRPC():
		return anRPC, ErrNeedsReply
	default:
		return aFunction, ErrNeedsResult
	}
}

type resolution struct {
	suits    sort
	verdict  onceward.Verdict
	reply    rpcreply.Reply // in place of verdict for an RPC, whose record gives the method
	corrects bool
	status   int
	warnings []string
}

// DidNotHappen resolves a record of any sort, so that its key can run again.
func DidNotHappen() Change { return resolution{verdict: onceward.DidNotHappen()} }

// Responded resolves an HTTP record with the response that retries get. A JSON
// body with no Content-Type is given application/json.
func Responded(status int, given http.Header, body []byte) (Change, error) {
	header := http.Header{}
	for name, values := range given {
		name = http.CanonicalHeaderKey(name)
		header[name] = append(header[name], values...)
	}
	if _, typed := header["Content-Type"]; !typed && json.Valid(body) {
		header.Set("Content-Type", "application/json")
	}
	verdict, err := oncehttp.Happened(status, header, body)
	if err != nil {
		return nil, err
	}
	return resolution{verdict: verdict, suits: aRequest, status: status, warnings: warnOf(status, header, body)}, nil
}

// Returned resolves a function's record with the JSON that replays decode.
func Returned(result []byte) (Change, error) {
	if err := json.Unmarshal(result, new(json.RawMessage)); err != nil {
		return nil, fmt.Errorf("the result is not JSON: %w", err)
	}
	return resolution{verdict: onceward.Happened(onceward.Encoded(result)), suits: aFunction}, nil
}

// Correction makes a verdict replace one that was given before, in place of
// resolving a key in doubt. It leaves any other change as it is.
func Correction(c Change) Change {
	if v, ok := c.(resolution); ok {
		v.corrects = true
		return v
	}
	return c
}

func (v resolution) Warnings() []string { return v.warnings }

func (v resolution) describe(e audit.Entry) audit.Entry {
	e.Action, e.ByHand, e.Status = audit.Resolve, v.suits != anySort, v.status
	e.Verdict = audit.VerdictOf(e.ByHand)
	if v.corrects {
		e.Action = audit.Correct
	}
	return e
}

func (v resolution) Check(r Record) error {
	hasVerdict := r.State == onceward.StateDone && r.Resolved
	needed, mismatch := r.needs()
	switch {
	case v.corrects && !hasVerdict:
		return fmt.Errorf("it is %s, and only a key that was resolved as having happened can be corrected", r.State)
	case !v.corrects && hasVerdict:
		return fmt.Errorf("it is done: %w", ErrResolved)
	case !v.corrects && r.State != onceward.StateInDoubt:
		return fmt.Errorf("it is %s, and only a key in doubt can be resolved", r.State)
	case v.suits != anySort && v.suits != needed:
		return mismatch
	default:
		return nil
	}
}

func (v resolution) Apply(ctx context.Context, g *onceward.Guard, r Record) error {
	if err := v.Check(r); err != nil {
		return err
	}
	if v.suits == anRPC {
		v.reply.Method = r.RPCMethod
		v.verdict = onceward.Happened(onceward.Encoded(v.reply.Encode()))
	}
	if v.corrects {
		return g.Correct(ctx, r.Entry, v.verdict)
	}
	return g.Resolve(ctx, r.Entry, v.verdict)
}
