package rpc_test

import (
	"context"
	"encoding/json"
	"os"
	"os/exec"
	"strings"
	"sync"
	"testing"
	"time"

	spb "google.golang.org/genproto/googleapis/rpc/status"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"

	"github.com/onceward/onceward/contrib/oncegrpc"
	"github.com/onceward/onceward/internal/testserver"
	"github.com/onceward/onceward/test/rpc/shoppb"
)

const retryPolicy = `{"methodConfig": [{"name": [{"service": "shop.Shop"}], "waitForReady": true, "retryPolicy": {
	"maxAttempts": 5, "initialBackoff": "0.01s", "maxBackoff": "0.1s", "backoffMultiplier": 2,
	"retryableStatusCodes": ["UNAVAILABLE"]}}]}`

// eachServer is for clients that speak only gRPC.
func eachServer(t *testing.T, test func(t *testing.T, s *shop)) {
	for _, name := range []string{"grpc-go", "connect-grpc"} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			test(t, newShop(t, libraries[name]))
		})
	}
}

func TestRetriesOverALossyLinkMakeOneOrder(t *testing.T) {
	clients := map[string]func(t *testing.T, addr string) answer{
		"grpc-go": func(t *testing.T, addr string) answer {
			c := dialGRPC(t, addr, append(oncegrpc.DialOptions(), grpc.WithDefaultServiceConfig(retryPolicy))...)
			return c.call(t.Context(), create, lamp(""), nil)
		},
		"grpc-js": func(t *testing.T, addr string) answer {
			return grpcJS(t, addr, retryPolicy, jsCall{Order: lamp("k")})[0]
		},
	}
	for name, order := range clients {
		t.Run(name+"/reply", func(t *testing.T) {
			eachServer(t, func(t *testing.T, s *shop) {
				s.open(options{})
				s.wantReceipt(order(t, s.lossyLink(2)), 1, true)
				s.wantRuns(1)
				if lost := s.link.Load().Dropped(); lost != 2 {
					t.Errorf("%d replies were lost; want 2", lost)
				}
			})
		})
		t.Run(name+"/error", func(t *testing.T) {
			eachServer(t, func(t *testing.T, s *shop) {
				s.work = failFirst(s.fail(soldOut))
				s.open(options{})
				s.wantStatus(order(t, s.lossyLink(2)), soldOut, true)
				s.wantRuns(1)
			})
		})
		t.Run(name+"/unguarded, it makes three", func(t *testing.T) {
			eachServer(t, func(t *testing.T, s *shop) {
				s.open(options{skip: create})
				s.wantReceipt(order(t, s.lossyLink(2)), 3, false)
			})
		})
		t.Run(name+"/a released key is retried", func(t *testing.T) {
			eachServer(t, func(t *testing.T, s *shop) {
				s.work = failFirst(s.fail(newStatus(codes.Unavailable, retrySoon)))
				s.open(options{})
				if _, ok := s.library.(connectLibrary); ok {
					// Connect sends headers ahead of any status, and gRPC then makes no more attempts.
					s.wantStatus(order(t, s.addr), newStatus(codes.Unavailable, retrySoon), false)
				}
				s.wantReceipt(order(t, s.addr), 2, false)
			})
		})
		t.Run(name+"/a stored Unavailable is not retried", func(t *testing.T) {
			eachServer(t, func(t *testing.T, s *shop) {
				s.work = failFirst(s.fail(newStatus(codes.Unavailable)))
				s.open(options{})
				s.wantStatus(order(t, s.addr), newStatus(codes.Unavailable), false)
			})
		})
	}
}

func TestGRPCJSReadsOurRefusals(t *testing.T) {
	eachServer(t, func(t *testing.T, s *shop) {
		started, release := s.hold()
		hold := s.work
		s.work = func(ctx context.Context, run int32) error {
			switch run {
			case 1:
				return hold(ctx, run)
			case 2:
				panic("no lamps")
			}
			return nil
		}
		s.open(options{requireKey: true, maxResponse: 1 << 10, wait: new(time.Duration(0))})
		var wg sync.WaitGroup
		defer wg.Wait()
		defer release()
		wg.Go(func() { s.create(lamp("running")) })
		<-started
		large := &shoppb.Order{RequestId: "large", Item: strings.Repeat("lamp", 1<<10)}
		for _, order := range []*shoppb.Order{lamp("doubted"), lamp("done"), large} {
			s.create(order)
		}

		refusals := []struct {
			call    jsCall
			code    codes.Code
			problem string
		}{
			{jsCall{Order: lamp("")}, codes.InvalidArgument, "key-missing"},
			{jsCall{Order: lamp("line\nbreak")}, codes.InvalidArgument, "key-invalid"},
			{jsCall{lamp("a"), map[string]string{keyHeader: "b"}}, codes.InvalidArgument, "key-invalid"},
			{jsCall{Order: &shoppb.Order{RequestId: "done"}}, codes.FailedPrecondition, "key-reused"},
			{jsCall{lamp("done"), map[string]string{"authorization": "b"}}, codes.FailedPrecondition, "caller-changed"},
			{jsCall{Order: large}, codes.FailedPrecondition, "response-not-kept"},
			{jsCall{Order: lamp("doubted")}, codes.Unknown, "outcome-unknown"},
			{jsCall{Order: lamp("running")}, codes.Unavailable, "in-progress"},
		}
		calls := []jsCall{{Order: lamp("done")}}
		for _, r := range refusals {
			calls = append(calls, r.call)
		}
		answers := grpcJS(t, s.addr, "{}", calls...)
		s.wantReceipt(answers[0], 3, true) // Go sent it first
		for i, r := range refusals {
			s.wantRefusal(answers[i+1], r.code, r.problem)
		}
		s.wantRuns(4)
	})
}

type jsCall struct {
	Order    *shoppb.Order     `json:"order"`
	Metadata map[string]string `json:"metadata"`
}

// grpcJS makes calls with Node's @grpc/grpc-js.
func grpcJS(t *testing.T, addr, serviceConfig string, calls ...jsCall) (answers []answer) {
	t.Helper()
	node := testserver.Find(t, "node", "nodejs")
	_, err := os.Stat("../../js/node_modules/@grpc/grpc-js")
	if err != nil && os.Getenv("CI") != "true" {
		t.Skip("@grpc/grpc-js is missing: run npm ci in js, or scripts/test")
	}
	cmd := exec.CommandContext(t.Context(), node, "../../js/test/grpc/client.js", addr, serviceConfig, string(must(json.Marshal(calls))))
	cmd.Stderr = t.Output()
	out, err := cmd.Output()
	if err != nil {
		t.Fatal(err)
	}
	var printed []struct {
		Receipt *shoppb.Receipt
		Code    codes.Code
		Message string
		Trailer map[string][][]byte
	}
	must(0, json.Unmarshal(out, &printed))
	for _, p := range printed {
		a := answer{receipt: p.Receipt, trailer: metadata.MD{}}
		for name, values := range p.Trailer {
			for _, v := range values {
				a.trailer.Append(name, string(v))
			}
		}
		st := new(spb.Status)
		must(0, proto.Unmarshal([]byte(strings.Join(a.trailer["grpc-status-details-bin"], "")), st))
		st.Code, st.Message = int32(p.Code), p.Message
		a.status = status.FromProto(st)
		answers = append(answers, a)
	}
	return answers
}
