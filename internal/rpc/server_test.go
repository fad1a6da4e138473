package rpc

import (
	"bytes"
	"context"
	"errors"
	"io"
	"net/url"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/types/known/wrapperspb"

	"github.com/onceward/onceward"
	"github.com/onceward/onceward/internal/rpcreply"
	"github.com/onceward/onceward/internal/unanswered"
	"github.com/onceward/onceward/store/memstore"
)

func newServer(change func(*Options)) *Server {
	o := Defaults()
	if change != nil {
		change(&o)
	}
	return must(NewServer(must(onceward.New(memstore.New(), onceward.Logger(nil))), o))
}

func keyed(text string) Request {
	return Request{Method: "/s/M", Message: wrapperspb.String(text), Header: Metadata{KeyHeader: {"k"}}}
}

func succeed(context.Context) Answer { return Answer{Message: wrapperspb.String("made")} }

func failure(code rpcreply.Code, err error, details ...rpcreply.Message) Answer {
	return Answer{Err: err, Status: Status{Code: code, Text: err.Error(), Details: details}}
}

func isRefusal(a Answer, name string) bool {
	return len(a.Status.Details) > 0 && bytes.HasPrefix(a.Status.Details[0].Value, appendText(nil, 1, name))
}

func TestAnErrorDecidesItsKey(t *testing.T) {
	plain, retryInfo := errors.New("no"), rpcreply.Message{Type: retryInfoType}
	for name, c := range map[string]struct {
		answer Answer
		noted  bool
		want   string
	}{
		"not found":              {failure(rpcreply.NotFound, plain), false, outcomeStored},
		"unavailable":            {failure(rpcreply.Unavailable, plain), false, outcomeStored},
		"an error with code OK":  {failure(rpcreply.OK, plain), false, outcomeStored},
		"unavailable for now":    {failure(rpcreply.Unavailable, plain, retryInfo), false, outcomeNotDone},
		"aborted":                {failure(rpcreply.Aborted, plain), false, outcomeNotDone},
		"marked not done":        {failure(rpcreply.DeadlineExceeded, onceward.NotDone(plain)), false, outcomeNotDone},
		"deadline":               {failure(rpcreply.DeadlineExceeded, plain), false, outcomeUnknown},
		"marked in doubt":        {failure(rpcreply.Aborted, onceward.InDoubt(plain)), false, outcomeUnknown},
		"dropped connection":     {failure(rpcreply.Unknown, &url.Error{Op: "Post", Err: io.EOF}), false, outcomeUnknown},
		"an inner layer's doubt": {Answer{Err: plain, Status: inDoubt(false).answer().Status, Trailer: inDoubt(false).answer().Trailer}, false, outcomeUnknown},
		"aborted after no reply": {failure(rpcreply.Aborted, plain), true, outcomeUnknown},
		"failed after no reply":  {failure(rpcreply.Internal, plain), true, outcomeStored},
	} {
		t.Run(name, func(t *testing.T) {
			s := newServer(nil)
			first := s.Serve(t.Context(), keyed("tea"), func(ctx context.Context) Answer {
				if c.noted {
					unanswered.Note(ctx)
				}
				return c.answer
			})
			retry := s.Serve(t.Context(), keyed("tea"), succeed)
			if got := strings.Join(first.Trailer[outcomeTrailer], ","); got != c.want {
				t.Errorf("the outcome is %q, want %q", got, c.want)
			}
			if !map[string]bool{
				outcomeStored:  retry.Status.Code == first.Status.Code && retry.Trailer[ReplayedTrailer] != nil,
				outcomeNotDone: retry.Own,
				outcomeUnknown: isRefusal(retry, "outcome-unknown"),
			}[c.want] {
				t.Errorf("the retry got %+v", retry)
			}
		})
	}
}

func TestOnlyTheServersOwnTimeoutEndsAHandler(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := newServer(func(o *Options) { o.Timeout = time.Minute })
		ctx, cancel := context.WithTimeout(t.Context(), time.Second)
		defer cancel()
		start := time.Now()
		got := s.Serve(ctx, keyed("tea"), func(ctx context.Context) Answer {
			<-ctx.Done()
			return failure(rpcreply.Internal, errors.New("the query was stopped"))
		})
		if time.Since(start) != time.Minute || got.Status.Code != rpcreply.DeadlineExceeded || !isRefusal(got, "outcome-unknown") {
			t.Errorf("after %v it got %+v", time.Since(start), got)
		}
	})
}

func TestAnInterceptorMayBeMountedTwice(t *testing.T) {
	s := newServer(func(o *Options) { o.Wait = 0 })
	var other Answer
	got := s.Serve(t.Context(), keyed("tea"), func(ctx context.Context) Answer {
		other = s.Serve(ctx, keyed("coffee"), succeed)
		return s.Serve(ctx, keyed("tea"), succeed)
	})
	if got.Status.Code != rpcreply.OK || other.Own {
		t.Errorf("the same request got %+v, and another with its key %+v", got, other)
	}
}

func TestAnInnerMountDoesNotPassAnErrorForASuccess(t *testing.T) {
	s := newServer(nil)
	s.Serve(t.Context(), keyed("tea"), func(ctx context.Context) Answer {
		inner := s.Serve(ctx, keyed("tea"), func(context.Context) Answer { return failure(rpcreply.OK, errors.New("no")) })
		if inner.Status.Code != rpcreply.Unknown {
			t.Errorf("it gave %+v", inner)
		}
		return inner
	})
}

func TestAReplyThatCannotBeKeptDoesNotRunAgain(t *testing.T) {
	for name, reply := range map[string]Answer{
		"large":          {Message: wrapperspb.Bytes(make([]byte, 2000))},
		"large metadata": {Message: wrapperspb.Bool(true), Header: Metadata{"a": {strings.Repeat("x", 2000)}}},
		"bad text":       {Message: wrapperspb.String("\xff")},
		"not protobuf":   {Message: 7},
	} {
		s := newServer(func(o *Options) { o.MaxResponse = 1000 })
		first := s.Serve(t.Context(), keyed("tea"), func(context.Context) Answer { return reply })
		retry := s.Serve(t.Context(), keyed("tea"), succeed)
		if first.Message != reply.Message || !isRefusal(retry, "response-not-kept") {
			t.Errorf("%s: the first caller got %T, and the retry %+v", name, first.Message, retry)
		}
	}
}

func TestAVerdictWithoutTheMethodsReplyIsNoSuccess(t *testing.T) {
	for name, reply := range map[string]proto.Message{
		"nil":          (*wrapperspb.StringValue)(nil),
		"another type": wrapperspb.Int32(7),
	} {
		s := newServer(func(o *Options) {
			o.Policy = onceward.Reconcile(func(context.Context, onceward.Entry) (onceward.Verdict, error) { return Happened(reply), nil })
		})
		r := keyed("tea")
		r.Schema = returnsText{}
		s.Serve(t.Context(), r, func(context.Context) Answer { return failure(rpcreply.Canceled, context.Canceled) })
		if got := s.Serve(t.Context(), r, succeed); !isRefusal(got, "response-not-kept") {
			t.Errorf("%s: the retry got %+v", name, got)
		}
	}
}

type returnsText struct{ protoreflect.MethodDescriptor }

func (returnsText) Output() protoreflect.MessageDescriptor {
	return new(wrapperspb.StringValue).ProtoReflect().Descriptor()
}

func TestMessagesLargerThanTheMemoryTakeTurns(t *testing.T) {
	s, large := newServer(func(o *Options) { o.MaxMemory = 1 }), keyed(strings.Repeat("x", allowance))
	leave := must(s.arriving.enter(t.Context(), allowance+1, 0))
	ctx, cancel := context.WithTimeout(t.Context(), time.Millisecond)
	defer cancel()
	if got := s.Serve(ctx, large, succeed); !isRefusal(got, "overloaded") {
		t.Errorf("with no room it got %+v", got.Status)
	}
	leave()
	for range 2 {
		got := s.Serve(t.Context(), large, func(context.Context) Answer { return Answer{Message: large.Message} })
		if !proto.Equal(asProto(got.Message), asProto(large.Message)) {
			t.Errorf("with room it got %+v", got.Status)
		}
	}
}

func TestAClientKnowsWhichFailuresMayHideARun(t *testing.T) {
	for _, c := range []struct {
		code    rpcreply.Code
		outcome string
		sent    int
		want    onceward.State
	}{
		{rpcreply.Unavailable, "", 0, onceward.StateAbsent},
		{rpcreply.Unavailable, "", 1, onceward.StateInDoubt},
		{rpcreply.ResourceExhausted, "", 1, onceward.StateInDoubt},
		{rpcreply.Internal, "", 1, onceward.StateInDoubt},
		{rpcreply.NotFound, "", 1, onceward.StateAbsent},
		{rpcreply.NotFound, "", 2, onceward.StateInDoubt},
		{rpcreply.NotFound, outcomeStored, 2, onceward.StateAbsent},
		{rpcreply.Unauthenticated, "", 1, onceward.StateAbsent},
		{rpcreply.Unauthenticated, "", 2, onceward.StateInDoubt},
		{rpcreply.Unavailable, outcomeRefused, 1, onceward.StateAbsent},
		{rpcreply.Unavailable, outcomeRefused, SentUnknown, onceward.StateInDoubt},
		{rpcreply.Unavailable, outcomeNotDone, 2, onceward.StateAbsent},
		{rpcreply.Internal, outcomeStored, 2, onceward.StateAbsent},
		{rpcreply.FailedPrecondition, outcomeUnknown, 1, onceward.StateInDoubt},
	} {
		err := Mark(t.Context(), errors.New("no"), Failure{Status{Code: c.code}, Metadata{outcomeTrailer: {c.outcome}}, c.sent})
		if got := onceward.Classify(t.Context(), err); got != c.want {
			t.Errorf("%+v leaves a key %v", c, got)
		}
	}
}
