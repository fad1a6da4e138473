package rpc_test

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"testing"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/status"

	"github.com/onceward/onceward"
	"github.com/onceward/onceward/test/rpc/shoppb"
)

func failFirst(err error) func(context.Context, int32) error {
	return func(_ context.Context, run int32) error {
		if run == 1 {
			return err
		}
		return nil
	}
}

func TestWhatEachStatusDoesToTheKey(t *testing.T) {
	const released, inDoubt, stored = onceward.StateAbsent, onceward.StateInDoubt, onceward.StateDone
	type row struct {
		name   string
		status *status.Status
		mark   func(error) error
		want   onceward.State
	}
	rows := []row{
		{"Unavailable with RetryInfo", newStatus(codes.Unavailable, retrySoon), nil, released},
		{"ResourceExhausted with RetryInfo", newStatus(codes.ResourceExhausted, retrySoon), nil, released},
		{"Internal with RetryInfo", newStatus(codes.Internal, retrySoon), nil, stored},
		{"NotDone Internal", newStatus(codes.Internal), onceward.NotDone, released},
		{"NotDone DeadlineExceeded", newStatus(codes.DeadlineExceeded), onceward.NotDone, released},
		{"InDoubt Aborted", newStatus(codes.Aborted), onceward.InDoubt, inDoubt},
		{"InDoubt NotFound", newStatus(codes.NotFound), onceward.InDoubt, inDoubt},
	}
	for want, list := range map[onceward.State][]codes.Code{
		released: {codes.Unauthenticated, codes.PermissionDenied, codes.Aborted, codes.Unimplemented},
		inDoubt:  {codes.DeadlineExceeded, codes.Canceled},
		stored: {codes.Unknown, codes.InvalidArgument, codes.NotFound, codes.AlreadyExists, codes.ResourceExhausted,
			codes.FailedPrecondition, codes.OutOfRange, codes.Internal, codes.Unavailable, codes.DataLoss},
	} {
		for _, code := range list {
			rows = append(rows, row{code.String(), newStatus(code, &shoppb.Receipt{Item: "lamp"}), nil, want})
		}
	}
	for _, r := range rows {
		t.Run(r.name, func(t *testing.T) {
			eachLibrary(t, func(t *testing.T, s *shop) {
				err := s.fail(r.status)
				if r.mark != nil {
					err = r.mark(err)
				}
				s.work = failFirst(err)
				s.open(options{})

				first, second := s.create(lamp("k")), s.create(lamp("k"))
				if first.status.Code() != r.status.Code() {
					t.Errorf("the first call got %v; want %v", first.status, r.status.Code())
				}
				switch r.want {
				case released:
					s.wantReceipt(second, 2, false)
				case inDoubt:
					s.wantRefusal(second, codes.Unknown, "outcome-unknown")
					s.wantRuns(1)
				default:
					s.wantStatus(first, r.status, false)
					s.wantStatus(second, r.status, true)
					s.wantRuns(1)
				}
			})
		})
	}
}

func TestAnErrorWithNoStatusIsStored(t *testing.T) {
	eachLibrary(t, func(_ *testing.T, s *shop) {
		s.work = failFirst(errors.New("no lamps"))
		s.open(options{})
		s.wantStatus(s.create(lamp("k")), status.New(codes.Unknown, "no lamps"), false)
		s.wantStatus(s.create(lamp("k")), status.New(codes.Unknown, "no lamps"), true)
	})
}

func TestAReplayHasTheHandlersMetadata(t *testing.T) {
	header := metadata.Pairs("x-shelf", "7", "x-shelf", "8", "x-seal-bin", "\x00\xff\n")
	trailer := metadata.Pairs("x-cost", "12", "x-proof-bin", "\xfe\x01")
	for name, st := range map[string]*status.Status{"reply": nil, "error": soldOut} {
		t.Run(name, func(t *testing.T) {
			eachLibrary(t, func(t *testing.T, s *shop) {
				s.work = func(ctx context.Context, _ int32) error {
					s.setMetadata(ctx, header, trailer)
					if st != nil {
						return s.fail(st)
					}
					return nil
				}
				s.open(options{})
				for _, replayed := range []bool{false, true} {
					a := s.create(lamp("k"))
					if st != nil {
						s.wantStatus(a, st, replayed)
					} else {
						s.wantReceipt(a, 1, replayed)
					}
					wantMetadata(t, a.header, header)
					wantMetadata(t, a.trailer, trailer)
				}
			})
		})
	}
}

func wantMetadata(t *testing.T, got, want metadata.MD) {
	t.Helper()
	for name, values := range want {
		if !slices.Equal(got[name], values) {
			t.Errorf("%s is %q; want %q", name, got[name], values)
		}
	}
}

func TestDoubtHoldsTheKeyUntilItIsResolved(t *testing.T) {
	causes := map[string]func(context.Context) error{
		"panic":         func(context.Context) error { panic("no lamps") },
		"inner timeout": func(context.Context) error { return fmt.Errorf("the bank: %w", context.DeadlineExceeded) },
		"Timeout": func(ctx context.Context) error {
			<-ctx.Done()
			return ctx.Err()
		},
	}
	for name, cause := range causes {
		t.Run(name, func(t *testing.T) {
			eachLibrary(t, func(t *testing.T, s *shop) {
				s.work = func(ctx context.Context, _ int32) error { return cause(ctx) }
				if name == "Timeout" {
					s.open(options{timeout: 100 * time.Millisecond})
				} else {
					s.open(options{})
				}
				if a := s.create(lamp("k")); a.err == nil {
					t.Error("the first call succeeded")
				}
				s.wantRefusal(s.create(lamp("k")), codes.Unknown, "outcome-unknown")

				must(0, s.guard.Resolve(t.Context(), s.entry(), s.happened(&shoppb.Receipt{Number: 41})))
				s.wantReceipt(s.create(lamp("k")), 41, true)
				s.wantRuns(1)
			})
		})
	}
}

func TestOnDoubtDecidesForTheRetry(t *testing.T) {
	eachLibrary(t, func(_ *testing.T, s *shop) {
		s.work = failFirst(onceward.InDoubt(errors.New("the bank hung up")))
		s.open(options{onDoubt: new(onceward.Reconcile(func(context.Context, onceward.Entry) (onceward.Verdict, error) {
			return onceward.DidNotHappen(), nil
		}))})
		s.create(lamp("k"))
		s.wantReceipt(s.create(lamp("k")), 2, false)
	})
}

func TestTTLIsTheLifeOfAStoredReply(t *testing.T) {
	eachLibrary(t, func(t *testing.T, s *shop) {
		s.open(options{ttl: time.Hour})
		s.create(lamp("k"))
		if left := s.entry().ExpiresIn; left <= 30*time.Minute || left > time.Hour {
			t.Errorf("the key expires in %v; want about an hour", left)
		}
	})
}
