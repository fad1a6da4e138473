package adminapi_test

import (
	"context"
	"errors"
	"net/http"
	"sync"
	"time"

	"github.com/onceward/onceward/flow"
	"github.com/onceward/onceward/internal/audit"
)

func runsAreListedAndSteered(c client) {
	var undone sync.Map
	checkout, err := flow.Open(c.Context(), c.guard, "checkout", func(ctx context.Context, in [2]string) (string, error) {
		key := in[0]
		release := func(context.Context, string) error { undone.Store(key, true); return nil }
		_, err := flow.Step(ctx, "reserve", func(context.Context) (string, error) { return secret, nil }, flow.Undo(release))
		if err != nil {
			return "", err
		}
		return flow.Step(ctx, "charge", func(context.Context) (string, error) {
			if key == "waits" {
				return "", errors.New("busy")
			}
			return "", errNoAnswer
		})
	}, flow.Backoff(time.Hour, time.Hour))
	c.must(err)
	defer checkout.Close()
	for _, key := range []string{"run-10", "run-1", "run-2", "waits"} {
		c.must(checkout.Start(c.Context(), key, [2]string{key, secret}))
	}
	id := c.awaitCount("flows", "checkout", "parked", 3)
	c.awaitCount("flows", "checkout", "pending", 1)
	in := params{"flow": id}
	takesEachParameter(c, "listRuns", in)
	keysOf := func(p params) (keys []string) {
		p["flow"], p["limit"] = id, "1"
		for _, run := range c.all("listRuns", p) {
			keys = append(keys, run.text("key"))
		}
		return keys
	}
	c.equal(keysOf(params{"state": "parked"}), "[run-10 run-1 run-2]")
	c.equal(keysOf(params{"q": `"run-1"`}), "[run-1 run-10]")
	await := func(key, state string) (run object) {
		c.await(key+" to be "+state, func() bool {
			ref := c.all("listRuns", params{"flow": id, "q": key})[0].text("ref")
			run = c.call("getRun", params{"flow": id, "ref": ref}, nil)
			return run["state"] == state && run["running"] == false && (state != "pending" || run["next_try"] != nil)
		})
		return run
	}
	c.refuses(http.StatusNotFound, "not_found", "getRun", params{"flow": id, "ref": "YQ"}, nil)

	first := await("run-1", "parked")
	steps := first.list("steps")
	c.equal([]any{steps[0]["name"], steps[0].at("record")["state"], steps[1]["name"], first.at("stuck")["step"]}, "[reserve done charge charge]")
	started, err := time.Parse(time.RFC3339, steps[0].at("record").text("started"))
	c.equal([]any{time.Since(started).Abs() < time.Hour, err}, "[true <nil>]")
	c.equal(c.call("getKey", params{"ref": steps[1].at("record").text("ref")}, nil).at("flow")["ref"], first["ref"])
	c.change("refused", "forgetKeys", nil, nil, steps[0].at("record"))
	c.change("refused", "resolveRuns", in, object{"happened": true}, first)
	c.change("done", "resolveRuns", in, object{"happened": true, "result": `"ch_1"`}, first)
	c.change("refused", "retryRuns", in, nil, await("run-1", "done"))
	result, err := checkout.Result(c.Context(), "run-1")
	c.equal([]any{result, err}, "[ch_1 <nil>]")
	c.equal(c.trail("charge")[0], "resolve:happened:done")

	// The step runs again, and is in doubt again. A verdict on its first attempt must not reach the second.
	second := await("run-2", "parked")
	c.change("done", "resolveRuns", in, object{"happened": false}, second)
	c.await("new doubt", func() bool {
		now := await("run-2", "parked")
		return now["stuck"] != nil && now["version"] != second["version"]
	})
	c.change("changed", "resolveRuns", in, object{"happened": false}, second)
	c.change("done", "discardRuns", in, nil, await("run-2", "parked"))
	await("run-2", "discarded")
	c.equal(audit.OutcomeOf(checkout.Discard(c.Context(), "run-2")), audit.Changed) // as for one who loses the race after the check

	c.change("refused", "discardRuns", in, nil, await("waits", "pending"))
	c.change("done", "retryRuns", in, nil, await("waits", "pending"))
	c.await("a second attempt", func() bool { return await("waits", "pending")["attempts"] == 2.0 })
	c.change("done", "abortRuns", in, nil, await("waits", "pending"))
	c.equal(await("waits", "undone")["error_code"], "aborted")
	c.equal(c.trail("waits"), "[abort:flow:done retry:flow:done]")
	_, releasedAborted := undone.Load("waits")
	_, releasedDiscarded := undone.Load("run-2")
	c.equal([]bool{releasedAborted, releasedDiscarded}, "[true false]")
}
