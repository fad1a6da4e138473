// Package rpc_test holds oncegrpc and onceconnect to the same rules, over real
// servers and clients.
package rpc_test

import (
	"context"
	"log/slog"
	"path/filepath"
	"slices"
	"sync/atomic"
	"testing"
	"time"

	"google.golang.org/genproto/googleapis/rpc/errdetails"
	spb "google.golang.org/genproto/googleapis/rpc/status"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/protoadapt"
	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/types/known/durationpb"

	"github.com/onceward/onceward"
	"github.com/onceward/onceward/internal/testserver"
	"github.com/onceward/onceward/store/memstore"
	"github.com/onceward/onceward/store/sqlitestore"
	"github.com/onceward/onceward/test/rpc/shoppb"
)

const (
	create = "/shop.Shop/Create"
	cancel = "/shop.Shop/Cancel"
	quote  = "/shop.Shop/Quote"
	watch  = "/shop.Shop/Watch"
)

var service = shoppb.File_shop_proto.Services().ByName("Shop")

// A library is grpc-go or Connect, as a server and as a client. The tests speak
// of both in grpc-go's terms.
type library interface {
	serve(s *shop, o options) (addr string, err error)
	// dial installs our client interceptor if marking is set.
	dial(t *testing.T, addr string, marking bool) client
	// fail and setMetadata are for a handler.
	fail(st *status.Status) error
	setMetadata(ctx context.Context, header, trailer metadata.MD)
	withKey(ctx context.Context, key string) context.Context
	happened(reply proto.Message) onceward.Verdict
}

type client interface {
	call(ctx context.Context, method string, order *shoppb.Order, md metadata.MD) answer
	stream(ctx context.Context, order *shoppb.Order) (*shoppb.Receipt, error)
}

// options stand for those of either module. A zero field is an option left out.
type options struct {
	requireKey, inTx bool
	scopeBy          string // a name in the request's metadata
	credential, skip string
	ttl, timeout     time.Duration
	wait             *time.Duration
	onDoubt          *onceward.Policy
	maxResponse      int64
}

type answer struct {
	receipt *shoppb.Receipt
	status  *status.Status
	// Connect gives an error's headers and trailers as one, so both hold it all.
	header, trailer metadata.MD
	err             error
}

func (a answer) replayed() bool {
	return slices.Equal(a.trailer["idempotent-replayed"], []string{"true"})
}

// problem names our refusal, if the answer is one.
func (a answer) problem() string {
	for _, detail := range a.status.Details() {
		if info, ok := detail.(*errdetails.ErrorInfo); ok && info.GetDomain() == "onceward" {
			return info.GetReason()
		}
	}
	return ""
}

// A shop is a guarded server, and a plain client of it. Set its fields before open.
type shop struct {
	library
	t *testing.T

	store onceward.Store
	// order, if set, is the schema by which the server reads an order.
	order protoreflect.MessageDescriptor
	// work, if set, runs in every handler, and may fail it.
	work func(ctx context.Context, run int32) error

	guard  *onceward.Guard
	addr   string
	client client
	runs   atomic.Int32
	// request is the context of the latest call, as it was before our interceptor.
	request atomic.Pointer[context.Context]

	link   atomic.Pointer[testserver.Relay]
	toLose atomic.Int32
}

// eachLibrary runs a test on a new shop for gRPC and for each protocol of Connect.
func eachLibrary(t *testing.T, test func(t *testing.T, s *shop)) {
	for name, l := range libraries {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			test(t, newShop(t, l))
		})
	}
}

func newShop(t *testing.T, l library) *shop { return &shop{library: l, t: t, store: memstore.New()} }

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

func newGuard(t *testing.T, store onceward.Store) *onceward.Guard {
	g := must(onceward.New(store, onceward.Logger(slog.New(slog.DiscardHandler))))
	t.Cleanup(func() { g.Shutdown(context.Background()) })
	return g
}

func (s *shop) useSQLite() *sqlitestore.Store {
	store := must(sqlitestore.Open(s.t.Context(), filepath.Join(s.t.TempDir(), "shop.db")))
	s.t.Cleanup(func() { store.Close() })
	s.store = store
	return store
}

func (s *shop) open(o options) {
	if s.guard == nil {
		s.guard = newGuard(s.t, s.store)
	}
	s.addr = must(s.serve(s, o))
	s.client = s.dial(s.t, s.addr, false)
}

func (s *shop) handle(ctx context.Context, order *shoppb.Order) (*shoppb.Receipt, error) {
	run := s.runs.Add(1)
	if s.work != nil {
		if err := s.work(ctx, run); err != nil {
			return nil, err
		}
	}
	return &shoppb.Receipt{Number: run, Item: order.GetItem()}, nil
}

// lossyLink returns an address at which the next n replies are lost.
func (s *shop) lossyLink(n int32) string {
	relay := testserver.StartRelay(s.t, s.addr)
	s.link.Store(relay)
	s.toLose.Store(n)
	return relay.Addr
}

// answered is called when our interceptor has returned. The relay is told only
// now, or it would cut the connection at HTTP/2's handshake, before anything ran.
func (s *shop) answered() {
	if s.toLose.Add(-1) >= 0 {
		s.link.Load().DropReplies(1)
	}
}

func lamp(key string) *shoppb.Order { return &shoppb.Order{RequestId: key, Item: "lamp"} }

// create takes the request's metadata as names and values in turn.
func (s *shop) create(order *shoppb.Order, pairs ...string) answer {
	return s.client.call(s.t.Context(), create, order, metadata.Pairs(pairs...))
}

// entry returns the only key in the store.
func (s *shop) entry() onceward.Entry {
	s.t.Helper()
	var entries []onceward.Entry
	for e, err := range s.guard.List(s.t.Context(), onceward.Query{Name: "rpc"}) {
		entries = append(entries, must(e, err))
	}
	if len(entries) != 1 {
		s.t.Fatalf("the store has %d keys; want 1", len(entries))
	}
	return entries[0]
}

func (s *shop) wantRuns(n int32) {
	s.t.Helper()
	if got := s.runs.Load(); got != n {
		s.t.Errorf("the handler ran %d times; want %d", got, n)
	}
}

func (s *shop) wantReceipt(a answer, number int32, replayed bool) {
	s.t.Helper()
	if a.status.Code() != codes.OK || a.receipt.GetNumber() != number || a.replayed() != replayed {
		s.t.Errorf("got {%v}, %v, replayed %t; want receipt %d, replayed %t", a.receipt, a.status, a.replayed(), number, replayed)
	}
}

func (s *shop) wantStatus(a answer, want *status.Status, replayed bool) {
	s.t.Helper()
	if !proto.Equal(a.status.Proto(), want.Proto()) || a.replayed() != replayed {
		s.t.Errorf("got {%v}, replayed %t; want {%v}, replayed %t", a.status.Proto(), a.replayed(), want.Proto(), replayed)
	}
}

// wantRefusal also checks that a retry is invited by UNAVAILABLE, and stopped otherwise.
func (s *shop) wantRefusal(a answer, code codes.Code, problem string) {
	s.t.Helper()
	if a.status.Code() != code || a.problem() != problem || a.status.Message() == "" {
		s.t.Errorf("got {%v}, %v, problem %q; want %v, problem %q", a.receipt, a.status, a.problem(), code, problem)
	}
	pushback := a.trailer["grpc-retry-pushback-ms"]
	if slices.Equal(pushback, []string{"-1"}) == (code == codes.Unavailable) {
		s.t.Errorf("%s has the pushback %q", problem, pushback)
	}
}

func newStatus(code codes.Code, details ...protoadapt.MessageV1) *status.Status {
	return must(status.FromProto(&spb.Status{Code: int32(code), Message: "100% sold out, désolé"}).WithDetails(details...))
}

var (
	retrySoon = &errdetails.RetryInfo{RetryDelay: durationpb.New(time.Millisecond)}
	soldOut   = newStatus(codes.FailedPrecondition,
		&errdetails.ErrorInfo{Domain: "shop", Reason: "SOLD_OUT"}, &shoppb.Receipt{Item: "lamp"})
)
