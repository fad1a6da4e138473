package oncehttp

// The JavaScript clients have the same rule, and both are tested against
// testdata/retry-rule.json.

import (
	"bytes"
	"encoding/json"
	"errors"
	"io"
	"math"
	"mime"
	"net/http"
	"strconv"
	"strings"
	"time"

	"github.com/onceward/onceward/internal/problem"
)

// maxProblem is the most of a body that is read to judge it.
const maxProblem = 64 << 10

// A verdict is what one attempt means for its request.
type verdict struct {
	retry bool
	after time.Duration // the wait that the server asked for

	mayHaveRun bool // this attempt or an earlier one may have taken effect, and its result is unknown
	definite   bool // this is the request's result, whatever became of earlier attempts
}

func judgeResponse(res *http.Response) verdict {
	status, h := res.StatusCode, res.Header
	if status < 400 || strings.EqualFold(h.Get(replayedHeader), "true") {
		unknown := hidesOutcome(res)
		return verdict{mayHaveRun: unknown, definite: !unknown && status/100 != 3}
	}
	details, told := peekProblem(res), strings.ToLower(h.Get("Stripe-Should-Retry"))
	inProgress := status == http.StatusConflict && (details["type"] == problem.InProgress.Type || h["Retry-After"] != nil)
	passing := inProgress || status >= 500 ||
		status == http.StatusRequestTimeout || status == http.StatusTooEarly || status == http.StatusTooManyRequests
	forbidden, invited := details["retryable"] == false || told == "false", details["retryable"] == true || told == "true"

	v := verdict{retry: !forbidden && (passing || invited), after: retryAfter(h), mayHaveRun: inProgress || hidesOutcome(res)}
	// Credentials are checked before the key, so their refusal says nothing of an earlier attempt.
	v.definite = !v.retry && !passing && !v.mayHaveRun && status != http.StatusUnauthorized && status != http.StatusForbidden
	return v
}

// hidesOutcome reports whether res stands in for the result of a request that ran, may have run, or will run.
func hidesOutcome(res *http.Response) bool {
	switch res.Header.Get(problem.Header) {
	case "": // a gateway, or the proxy's 202
		return res.StatusCode == http.StatusBadGateway || res.StatusCode == http.StatusGatewayTimeout ||
			res.Header.Get(problem.DeferredHeader) != ""
	case problem.OutcomeUnknown(0, false).Name(), problem.ResponseNotKept(0).Name(), problem.InProgress.Name(),
		problem.NotCommitted.Name(), problem.KeyReused.Name(), problem.CallerChanged.Name():
		return true
	default:
		return false
	}
}

// peekProblem reads the start of a problem, and leaves all of it for the caller.
func peekProblem(res *http.Response) (details map[string]any) {
	if mediaType, _, _ := mime.ParseMediaType(res.Header.Get("Content-Type")); mediaType != problem.MediaType {
		return nil
	}
	start, err := io.ReadAll(io.LimitReader(res.Body, maxProblem))
	rest := io.Reader(res.Body)
	if err != nil {
		rest = failedReader{err}
	}
	res.Body = struct {
		io.Reader
		io.Closer
	}{io.MultiReader(bytes.NewReader(start), rest), res.Body}
	_ = json.Unmarshal(start, &details) // without details, the status decides
	return details
}

type failedReader struct{ err error }

func (r failedReader) Read([]byte) (int, error) { return 0, r.err }

// retryAfter counts a date from the response's own, since clocks differ.
func retryAfter(h http.Header) time.Duration {
	value := h.Get("Retry-After")
	if seconds, err := strconv.ParseUint(value, 10, 31); err == nil || errors.Is(err, strconv.ErrRange) {
		return time.Duration(seconds) * time.Second
	}
	then, err := http.ParseTime(value)
	if err != nil {
		return 0
	}
	now, err := http.ParseTime(h.Get("Date"))
	if err != nil {
		now = time.Now()
	}
	return min(max(then.Sub(now), 0), math.MaxInt32*time.Second)
}
