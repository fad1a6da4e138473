package console

import (
	"context"
	_ "embed"
	"encoding/json"
	"net/http"
	"time"
)

//go:embed openapi.json
var openAPI []byte

const (
	// maxRequests is how many requests can wait for the store at once. The status is not one of them.
	maxRequests = 32
	// storeWait is the longest that a read, or the change of one record, waits for the store.
	storeWait = 10 * time.Second
)

// A route is one operation of openapi.json. Those that are not a GET make changes.
type route struct {
	method, path string
	serve        func(*Console, context.Context, *request) (any, error)
	// prompt says that it never waits long, and so needs no slot.
	prompt bool
}

var routes = []route{
	{method: "GET", path: "/openapi.json", serve: (*Console).describeAPI, prompt: true},
	{method: "GET", path: "/status", serve: (*Console).status, prompt: true},
	{method: "GET", path: "/keys", serve: (*Console).listKeys},
	{method: "GET", path: "/keys/{ref}", serve: (*Console).getKey},
	{method: "POST", path: "/keys/resolve", serve: (*Console).resolveKeys},
	{method: "POST", path: "/keys/correct", serve: (*Console).correctKeys},
	{method: "POST", path: "/keys/forget", serve: (*Console).forgetKeys},
	{method: "POST", path: "/keys/redact", serve: (*Console).redactKeys},
	{method: "GET", path: "/queues/{queue}/events", serve: (*Console).listEvents},
	{method: "POST", path: "/queues/{queue}/retry", serve: (*Console).retryEvents},
	{method: "POST", path: "/queues/{queue}/discard", serve: (*Console).discardEvents},
	{method: "GET", path: "/flows/{flow}/runs", serve: (*Console).listRuns},
	{method: "GET", path: "/flows/{flow}/runs/{ref}", serve: (*Console).getRun},
	{method: "POST", path: "/flows/{flow}/retry", serve: (*Console).retryRuns},
	{method: "POST", path: "/flows/{flow}/abort", serve: (*Console).abortRuns},
	{method: "POST", path: "/flows/{flow}/discard", serve: (*Console).discardRuns},
	{method: "POST", path: "/flows/{flow}/resolve", serve: (*Console).resolveRuns},
	{method: "GET", path: "/audit", serve: (*Console).listAudit},
}

func (c *Console) describeAPI(context.Context, *request) (any, error) {
	return json.RawMessage(openAPI), nil
}

// newAPI registers paths with no method, so that the wrong one gets a problem, and not the mux's plain text.
func (c *Console) newAPI() http.Handler {
	mux := http.NewServeMux()
	for _, rt := range routes {
		mux.HandleFunc(rt.path, func(w http.ResponseWriter, r *http.Request) {
			answer, err := c.serve(w, r, rt)
			if err != nil {
				c.writeProblem(w, r, err)
				return
			}
			writeJSON(w, http.StatusOK, "application/json", answer)
		})
	}
	mux.HandleFunc("/", func(w http.ResponseWriter, r *http.Request) {
		if wantsPage(r) { // the console itself may be mounted under an /api/v1
			addSlash(w, r)
			return
		}
		c.writeProblem(w, r, errNoRoute)
	})
	return mux
}

func (c *Console) serve(w http.ResponseWriter, r *http.Request, rt route) (any, error) {
	req, err := c.admit(w, r, rt)
	if err != nil {
		return nil, err
	}
	if !c.life.enter() {
		return nil, errClosed
	}
	defer c.life.busy.Done()
	if !rt.prompt {
		select {
		case c.slots <- struct{}{}:
			defer func() { <-c.slots }()
		default:
			return nil, errBusy
		}
	}
	wait := storeWait
	if rt.method == http.MethodPost {
		wait = batchWait
	}
	ctx, cancel := context.WithTimeout(r.Context(), wait)
	defer cancel()
	defer context.AfterFunc(c.life.ctx, cancel)()
	return rt.serve(c, ctx, req)
}

// admit reads the body too, so that a slow client holds no slot, and does not delay Close.
func (c *Console) admit(w http.ResponseWriter, r *http.Request, rt route) (req *request, err error) {
	req = &request{Request: r}
	req.user, err = c.identify(r)
	switch {
	case err != nil:
	case r.Method != rt.method && (r.Method != http.MethodHead || rt.method != http.MethodGet):
		w.Header().Set("Allow", rt.method)
		err = newProblem(http.StatusMethodNotAllowed, "method_not_allowed", "This route takes only "+rt.method+".")
	case rt.method == http.MethodGet:
	case req.user.ReadOnly:
		err = errReadOnly
	default:
		err = req.readBody(w)
	}
	return req, err
}
