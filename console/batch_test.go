package console

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"net/http/httptest"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/onceward/onceward/internal/audit"
)

func (r *rig) doubts(n int) (items []item) {
	for i := range n {
		items = append(items, r.doubt(fmt.Sprintf("k%03d", i)))
	}
	return items
}

func TestTwoOperatorsChangeEachRecordOnce(t *testing.T) {
	r := newRig(t)
	items := r.doubts(maxItems)
	var first, second map[string]int
	var operators sync.WaitGroup
	operators.Go(func() { first = r.release(items...) })
	operators.Go(func() { second = r.release(items...) })
	operators.Wait()
	if first["done"]+second["done"] != maxItems || first["changed"]+second["changed"] != maxItems {
		t.Errorf("got %v and %v", first, second)
	}
	r.doubt("k000")
	if late := r.release(items[0]); late["changed"] != 1 || r.inDoubt() != 1 {
		t.Errorf("a late verdict reached the key's next run: %v", late)
	}
}

func TestABatchSaysWhatAFailingStoreLeft(t *testing.T) {
	for _, c := range []struct {
		op, name string
		unknown  bool
	}{{"get", "pay", false}, {"swap", audit.Name, false}, {"swap", "pay", true}} {
		synctest.Test(t, func(t *testing.T) {
			r := newRig(t)
			items := r.doubts(50)
			r.store.set(func(ctx context.Context, op, name string) error {
				if op == c.op && name == c.name {
					<-ctx.Done()
					return errors.New("timed out")
				}
				return nil
			})
			began := time.Now()
			got, unknown := r.release(items...), 0
			if c.unknown {
				unknown = batchWorkers
			}
			if got["unknown"] != unknown || got["refused"] != 50-unknown || r.inDoubt() != 50 || time.Since(began) > storeWait {
				t.Errorf("%+v: got %v after %v", c, got, time.Since(began))
			}
		})
	}
}

func TestAChangeThatMissedTheTrailSaysSo(t *testing.T) {
	r := newRig(t)
	var log strings.Builder
	r.trail.Log = slog.New(slog.NewTextHandler(&log, nil))
	items := r.doubts(2)
	forget := func(it item) result {
		body, _ := json.Marshal(order{Items: []item{it}, Reason: "make room"})
		var out results
		r.read(send(r, "POST", apiRoot+"/keys/forget", string(body)), &out)
		return out.Results[0]
	}
	r.store.set(func(_ context.Context, op, name string) error {
		if op == "swap" && name == audit.Name {
			return errors.New("the disk is full")
		}
		return nil
	})
	if got := forget(items[0]); got.Outcome != audit.Done || !strings.Contains(got.Detail, "not in the audit trail") || r.inDoubt() != 1 {
		t.Errorf("on a full store: got %+v", got)
	}
	if !strings.Contains(log.String(), "make room") {
		t.Errorf("the log lacks the entry: %q", log.String())
	}
	r.store.set(nil)
	if got := forget(items[1]); got.Outcome != audit.Done || got.Detail != "" {
		t.Errorf("once there is room: got %+v", got)
	}
}

func TestASenderWhoLeavesStopsTheRestOfABatch(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newRig(t)
		body := didNotHappen(r.doubts(20)...)
		resume, _ := r.store.hang()
		ctx, leave := context.WithCancel(t.Context())
		req := httptest.NewRequestWithContext(ctx, "POST", "http://localhost/api/v1/keys/resolve", strings.NewReader(body))
		req.Header.Set("Content-Type", "application/json")
		go r.ServeHTTP(httptest.NewRecorder(), req)
		synctest.Wait()
		leave()
		resume()
		r.Close()
		if left := r.inDoubt(); left != 20-batchWorkers {
			t.Errorf("%d keys are left", left)
		}
	})
}

func TestBadOrdersChangeNothing(t *testing.T) {
	r := newRig(t)
	it := r.doubt("a")
	good := didNotHappen(it)
	with := func(fields string) string { return "{" + fields + "," + good[1:] }
	happened := func(fields string) string {
		return strings.Replace(with(fields), `"happened":false`, `"happened":true`, 1)
	}
	for body, want := range map[string]string{
		"":                                  "bad_request",
		"null":                              "bad_request",
		good + good:                         "bad_request",
		didNotHappen():                      "bad_request",
		didNotHappen(it, it):                "bad_request",
		with(`"dryrun":true`):               "bad_request",
		with(`"status":200`):                "bad_request",
		with(`"result":"1"`):                "bad_request",
		with(`"dry_run":true`):              "",
		didNotHappen(item{Ref: it.Ref}):     "bad_request",
		didNotHappen(item{it.Ref, "0"}):     "",
		didNotHappen(item{"%", it.Version}): "",
		strings.Replace(good, `"happened":false,`, "", 1):       "bad_request",
		with(`"reason":"` + strings.Repeat("x", 1001) + `"`):    "bad_request",
		with(`"reason":"` + strings.Repeat("x", maxBody) + `"`): "too_large",
		with("\"reason\":\"\xff\""):                             "bad_request",
		happened(`"reason":""`):                                 "bad_request",
		happened(`"result":"{\"id\":7,}"`):                      "bad_request",
		happened(`"result":"1","status":200`):                   "bad_request",
		with(`"reply":"{}"`):                                    "bad_request",
		with(`"rpc_code":"NOT_FOUND"`):                          "bad_request",
		happened(`"reply":"{"`):                                 "bad_request",
		happened(`"reply":"{}","rpc_code":"5"`):                 "bad_request",
		happened(`"reply":"{}","result":"1"`):                   "bad_request",
		happened(`"rpc_message":"no"`):                          "bad_request",
		happened(`"rpc_code":"OK"`):                             "bad_request",
		happened(`"reply":"{\"id\":7}"`):                        "warnings",
		happened(`"rpc_code":"UNAVAILABLE","rpc_message":"no"`): "warnings",
		happened(`"rpc_code":"NOT_FOUND","rpc_message":"no"`):   "",
		happened(`"status":200`):                                "warnings",
	} {
		if w := send(r, "POST", apiRoot+"/keys/resolve", body); codeOf(w) != want || r.inDoubt() != 1 {
			t.Fatalf("%.100s: got %s", body, w.Body)
		}
	}
	for _, query := range []string{"limit=0", "limit=1001", "stat=done", "state=lost", "q=a&q=b", "older_than=-1", "older_than=soon", "cursor=x", "q=%zz", "status=ok"} {
		if w := send(r, "GET", apiRoot+"/keys?"+query, ""); codeOf(w) != "bad_request" {
			t.Errorf("%s: got %s", query, w.Body)
		}
	}
	if w := send(r, "POST", apiRoot+"/keys/resolve", "\ufeff"+good+"\r\n"); r.inDoubt() != 0 {
		t.Errorf("with a BOM and a CRLF: %s", w.Body)
	}
}
