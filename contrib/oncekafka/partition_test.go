package oncekafka_test

import (
	"context"
	"fmt"
	"slices"
	"strconv"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/onceward/onceward/consumer"
)

func ids(prefix string, n int) (ids []string) {
	for i := range n {
		ids = append(ids, prefix+strconv.Itoa(i))
	}
	return ids
}

// polled counts the records of partition 0 that the client has handed over.
type polled struct{ atomic.Int64 }

func (p *polled) OnFetchRecordUnbuffered(r *kgo.Record, wasPolled bool) {
	if wasPolled && r.Partition == 0 {
		p.Add(1)
	}
}

func TestAStuckPartitionHoldsUpNoOtherAndReadsLittleAhead(t *testing.T) {
	t.Parallel()
	const batches = 12
	for name, tc := range map[string]struct{ batch, value, header int }{
		"many records":  {batch: 300},
		"large values":  {batch: 1, value: 600 << 10},
		"large headers": {batch: 1, header: 600 << 10},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			r := newRig(t, 2)
			r.publish(0, "stuck")
			var mended atomic.Bool
			var read polled
			r.join(r.consumer(func(_ context.Context, value string) error {
				return map[bool]error{true: errDown}[value == "stuck" && !mended.Load()]
			}), kgo.WithHooks(&read), kgo.FetchMaxPartitionBytes(1)) // one batch a fetch
			r.awaitSeen("stuck")
			for i := range batches {
				var records []*kgo.Record
				for _, id := range ids(fmt.Sprint(i, "-"), tc.batch) {
					record := r.record(0, id)
					record.Value = make([]byte, tc.value)
					record.Headers = append(record.Headers, kgo.RecordHeader{Key: "padding", Value: make([]byte, tc.header)})
					records = append(records, record)
				}
				r.produce(records...)
				r.publish(1, strconv.Itoa(i))
				r.awaitSeen(strconv.Itoa(i))
			}
			r.awaitCommit(1, batches)
			r.awaitCommit(0, 0)
			if got, limit := read.Load(), int64(1+4*tc.batch); got > limit {
				t.Errorf("%d records were read, want at most %d", got, limit)
			}
			mended.Store(true)
			r.awaitCommit(0, int64(1+batches*tc.batch))
		})
	}
}

// A partition that resumes waits for the fetch that is open for its idle neighbour.
func TestFetchesAreShort(t *testing.T) {
	t.Parallel()
	r := newFakeRig(t)
	var wait atomic.Int32
	r.fake.ControlKey(kmsg.Fetch.Int16(), func(req kmsg.Request) (kmsg.Response, error, bool) {
		wait.Store(req.(*kmsg.FetchRequest).MaxWaitMillis)
		return nil, nil, false
	})
	r.join(r.consumer(succeed))
	eventually(t, "a fetch was sent", func() bool { return wait.Load() > 0 })
	if wait.Load() > 500 {
		t.Errorf("a fetch may wait %d ms, want at most 500", wait.Load())
	}
}

var balancers = map[string]kgo.GroupBalancer{"cooperative": kgo.CooperativeStickyBalancer(), "eager": kgo.RangeBalancer()}

func TestStuckPartitionsHoldUpNoRebalance(t *testing.T) {
	t.Parallel()
	for name, balancer := range balancers {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			r := newRig(t, 2)
			r.publish(0, "a")
			r.publish(1, "b")
			var mended atomic.Bool
			var read polled
			r.join(r.consumer(func(context.Context, string) error {
				return map[bool]error{false: errDown}[mended.Load()]
			}, consumer.Backoff(time.Hour, time.Hour)), kgo.Balancers(balancer), kgo.WithHooks(&read))
			r.awaitSeen("a")
			r.awaitSeen("b")
			r.publish(1, ids("b", 600)...) // enough to pause each
			r.publish(0, ids("a", 600)...)
			eventually(t, "the partitions have read ahead", func() bool { return read.Load() > 501 })

			second := r.join(r.consumer(succeed), kgo.Balancers(balancer))
			eventually(t, "the second member has done a partition", func() bool { return max(r.committed(0), r.committed(1)) == 601 })
			moved := int32(slices.Index([]int64{r.committed(0), r.committed(1)}, 601))
			r.awaitCommit(1-moved, 0)

			// The partition goes back to where it was paused.
			mended.Store(true)
			second.stop()
			r.publish(moved, "last")
			r.awaitCommit(moved, 602)
		})
	}
}

func TestAMemberJoiningAndLeavingLosesNothing(t *testing.T) {
	t.Parallel()
	for name, balancer := range balancers {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			const partitions = 4
			r := newRig(t, partitions)
			var (
				mu    sync.Mutex
				tries int
				done  [partitions][]string
				share [2]atomic.Int32
			)
			join := func(n int) *member {
				return r.join(r.consumer(func(_ context.Context, value string) error {
					time.Sleep(time.Millisecond)
					mu.Lock()
					defer mu.Unlock()
					tries++
					if tries%7 == 0 {
						return errDown
					}
					done[value[0]-'0'] = append(done[value[0]-'0'], value)
					share[n].Add(1)
					return nil
				}, consumer.Backoff(time.Millisecond, time.Millisecond), consumer.Grace(patience)), kgo.Balancers(balancer))
			}
			sent := 0
			flowUntil := func(what string, ok func() bool) {
				eventually(t, what, func() bool {
					var records []*kgo.Record
					for p := range int32(partitions) {
						records = append(records, r.record(p, fmt.Sprint(p, "-", sent)))
					}
					r.produce(records...)
					sent++
					return ok()
				})
			}
			join(0)
			flowUntil("the first member works", func() bool { return share[0].Load() > 20 })
			second := join(1)
			flowUntil("the second member works", func() bool { return share[1].Load() > 20 })
			second.cancel()
			flowUntil("the second member has left", func() bool { return r.members() == 1 })
			second.stop()

			for p := range int32(partitions) {
				r.awaitCommit(p, int64(sent))
				mu.Lock()
				if want := ids(fmt.Sprint(p, "-"), sent); !slices.Equal(done[p], want) {
					t.Errorf("partition %d did %v, want 0 to %d, once each and in order", p, done[p], sent-1)
				}
				mu.Unlock()
			}
		})
	}
}

func TestARebalanceWaitsForTheHandlerAndCommitsItsRecord(t *testing.T) {
	t.Parallel()
	r := newRig(t, 1)
	r.publish(0, "1")
	opts := []kgo.Opt{kgo.Balancers(kgo.RangeBalancer()), kgo.AutoCommitInterval(time.Hour)}
	// This handler succeeds a little after it is told to stop.
	r.join(r.consumer(func(ctx context.Context, _ string) error {
		<-ctx.Done()
		time.Sleep(delay)
		return nil
	}), opts...)
	r.awaitSeen("1")
	r.join(r.consumer(succeed), opts...)
	r.awaitCommit(0, 1)
	r.expectSeen("1")
}

func TestAMemberThatIsThrownOutStopsItsHandlerAndJoinsAgain(t *testing.T) {
	t.Parallel()
	r := newFakeRig(t)
	r.publish(0, "1", "2")
	var calls atomic.Int32
	r.join(r.consumer(func(ctx context.Context, value string) error {
		if calls.Add(1) == 1 {
			return until(nil)(ctx, value)
		}
		return nil
	}))
	r.awaitSeen("1")
	r.fake.Fault(kfake.Fault{Keys: []kmsg.Key{kmsg.Heartbeat}, Err: kerr.IllegalGeneration})
	r.awaitCommit(0, 2)
	r.expectSeen("1 1 2")
}
