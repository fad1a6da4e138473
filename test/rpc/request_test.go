package rpc_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/metadata"
	"google.golang.org/protobuf/proto"

	"github.com/onceward/onceward/test/rpc/shoppb"
)

const keyHeader = "idempotency-key"

func TestTheKeyIsInTheMessageOrTheMetadata(t *testing.T) {
	eachLibrary(t, func(_ *testing.T, s *shop) {
		s.open(options{})
		s.wantReceipt(s.create(lamp("a")), 1, false)
		s.wantReceipt(s.create(lamp("a")), 1, true)
		s.wantReceipt(s.create(lamp("a"), keyHeader, "a"), 1, true)
		s.wantReceipt(s.create(lamp(""), keyHeader, "b"), 2, false)
		s.wantReceipt(s.create(lamp(""), keyHeader, "b"), 2, true)
		s.wantReceipt(s.create(lamp("")), 3, false)
		s.wantReceipt(s.create(lamp("")), 4, false)
	})
}

func TestABadKeyRunsNothing(t *testing.T) {
	eachLibrary(t, func(_ *testing.T, s *shop) {
		s.open(options{requireKey: true})
		s.wantRefusal(s.create(lamp("")), codes.InvalidArgument, "key-missing")
		for _, a := range []answer{
			s.create(lamp(strings.Repeat("k", 2000))),
			s.create(lamp("line\nbreak")),
			s.create(lamp("nul\x00")),
			s.create(lamp(""), keyHeader, strings.Repeat("k", 2000)),
			s.create(lamp("a"), keyHeader, "b"),
			s.create(lamp(""), keyHeader, "a", keyHeader, "b"),
		} {
			s.wantRefusal(a, codes.InvalidArgument, "key-invalid")
		}
		s.wantRuns(0)
	})
}

func TestAKeyIsForOneRequest(t *testing.T) {
	eachLibrary(t, func(t *testing.T, s *shop) {
		s.open(options{})
		s.create(lamp("k"))
		s.wantRefusal(s.create(&shoppb.Order{RequestId: "k", Item: "clock"}), codes.FailedPrecondition, "key-reused")
		s.wantRefusal(s.client.call(t.Context(), cancel, lamp("k"), nil), codes.FailedPrecondition, "key-reused")
		s.wantReceipt(s.create(lamp("k")), 1, true)
		s.wantRuns(1)
	})
}

func TestAnOversizedReplyIsSentOnceAndNotRunAgain(t *testing.T) {
	eachLibrary(t, func(_ *testing.T, s *shop) {
		s.open(options{maxResponse: 1 << 10})
		order := &shoppb.Order{RequestId: "k", Item: strings.Repeat("lamp", 1<<10)}
		s.wantReceipt(s.create(order), 1, false)
		s.wantRefusal(s.create(order), codes.FailedPrecondition, "response-not-kept")
		s.wantRuns(1)
	})
}

func TestAMapInAnotherOrderIsTheSameRequest(t *testing.T) {
	// Unknown fields are sent as they are, so they fix the order on the wire.
	labelled := func(labels ...int) *shoppb.Order {
		var entries []byte
		for _, n := range labels {
			entries = append(entries, must(proto.Marshal(&shoppb.Order{Labels: map[string]string{fmt.Sprint(n): "x"}}))...)
		}
		order := lamp("k")
		order.ProtoReflect().SetUnknown(entries)
		return order
	}
	eachLibrary(t, func(t *testing.T, s *shop) {
		if strings.HasSuffix(t.Name(), "json") {
			t.Skip("JSON has no unknown fields; see TestJSONIsReadByItsMeaning")
		}
		s.open(options{})
		labels := []int{1, 2, 3, 4, 5, 6, 7, 8, 9}
		s.wantReceipt(s.create(labelled(labels...)), 1, false)
		slices.Reverse(labels)
		s.wantReceipt(s.create(labelled(labels...)), 1, true)
		s.wantRefusal(s.create(labelled(labels[1:]...)), codes.FailedPrecondition, "key-reused")
	})
}

func TestAKeyIsBoundToItsCaller(t *testing.T) {
	for _, name := range []string{"authorization", "x-tenant-id", "x-till"} {
		t.Run(name, func(t *testing.T) {
			eachLibrary(t, func(_ *testing.T, s *shop) {
				s.open(options{credential: "X-Till"})
				s.wantReceipt(s.create(lamp("k"), name, "a"), 1, false)
				s.wantRefusal(s.create(lamp("k"), name, "b"), codes.FailedPrecondition, "caller-changed")
				s.wantRefusal(s.create(lamp("k")), codes.FailedPrecondition, "caller-changed")
				s.wantReceipt(s.create(lamp("k"), name, "a", "x-other", "1"), 1, true)
			})
		})
	}
}

func TestAScopeGivesEachCallerItsOwnKeys(t *testing.T) {
	eachLibrary(t, func(_ *testing.T, s *shop) {
		s.open(options{scopeBy: "x-buyer"})
		s.wantReceipt(s.create(lamp("k"), "x-buyer", "a", "authorization", "old"), 1, false)
		s.wantReceipt(s.create(lamp("k"), "x-buyer", "b"), 2, false)
		s.wantReceipt(s.create(lamp("k"), "x-buyer", "a", "authorization", "renewed"), 1, true)
	})
}

func TestStreamsReadsAndSkippedMethodsPass(t *testing.T) {
	eachLibrary(t, func(t *testing.T, s *shop) {
		s.open(options{requireKey: true, skip: cancel})
		for _, c := range []client{s.client, s.dial(t, s.addr, true)} {
			for _, key := range []string{"k", "k", ""} {
				runs := s.runs.Load()
				s.wantReceipt(c.call(t.Context(), quote, lamp(key), metadata.MD{}), runs+1, false)
				s.wantReceipt(c.call(t.Context(), cancel, lamp(key), metadata.MD{}), runs+2, false)
				receipt, err := c.stream(t.Context(), lamp(key))
				if err != nil || receipt.GetNumber() != runs+3 {
					t.Errorf("the stream gave {%v}, %v; want receipt %d", receipt, err, runs+3)
				}
			}
		}
	})
}
