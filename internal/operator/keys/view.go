package keys

import (
	"errors"
	"fmt"
	"net/http"
	"time"

	"github.com/onceward/onceward"
	"github.com/onceward/onceward/oncehttp"
)

// A View is a record as JSON. Scripts rely on its names: fields may be added,
// and never renamed. A …Base64 field is set only where its partner is not valid
// UTF-8, and holds the exact bytes.
type View struct {
	Key        string `json:"key"`
	KeyBase64  string `json:"key_base64,omitempty"`
	Name       string `json:"name"`
	NameBase64 string `json:"name_base64,omitempty"`
	Caller     string `json:"caller,omitempty"`
	State      string `json:"state"`
	Version    string `json:"version"`
	Attempt    int    `json:"attempt"`

	AgeSeconds       float64  `json:"age_seconds"`
	ExpiresInSeconds *float64 `json:"expires_in_seconds"` // nil is never

	// These are the two above as times of day, by this host's clock.
	Started time.Time `json:"started,omitzero"`
	Expires time.Time `json:"expires,omitzero"`

	Method string `json:"method,omitempty"`
	Path   string `json:"path,omitempty"`
	Note   string `json:"note,omitempty"` // of a function call
	Reason string `json:"reason,omitempty"`

	RPCMethod string `json:"rpc_method,omitempty"`
	RPCCode   string `json:"rpc_code,omitempty"` // such as OK or NOT_FOUND

	Resolved bool `json:"resolved,omitempty"` // the outcome is a verdict, and not the work's own
	Redacted bool `json:"redacted,omitempty"`

	Status    int    `json:"status,omitempty"`
	Error     string `json:"error,omitempty"`
	ErrorCode string `json:"error_code,omitempty"`
	Encrypted bool   `json:"encrypted,omitempty"` // and no key that was given opens it

	Headers    http.Header `json:"headers,omitempty"`
	Body       *string     `json:"body,omitempty"` // or a function's encoded result
	BodyBase64 string      `json:"body_base64,omitempty"`

	// These are an RPC's, and are left out with the body.
	BodyType   string      `json:"body_type,omitempty"` // a message's name, or rpcreply.JSON
	RPCMessage string      `json:"rpc_message,omitempty"`
	RPCDetails []Detail    `json:"rpc_details,omitempty"`
	Trailers   http.Header `json:"trailers,omitempty"`
}

// View describes r. Stored headers and bodies may hold customers' data, and are
// left out unless withBody is set.
func (r Record) View(withBody bool) View {
	v := View{
		Key: r.ClientKey, KeyBase64: Exact(r.ClientKey),
		Name: r.Name, NameBase64: Exact(r.Name),
		Caller: r.Caller, State: string(r.State), Version: FormatVersion(r.Version),
		Attempt: r.Attempt, AgeSeconds: seconds(r.Age),
		Method: r.Method, Path: r.Path, RPCMethod: r.RPCMethod, Reason: r.Reason, Resolved: r.Resolved, Redacted: r.Redacted,
	}
	if r.State != onceward.StateAbsent && r.State != onceward.StateDamaged {
		v.Started = r.clock(-r.Age)
	}
	if r.ExpiresIn > 0 {
		v.ExpiresInSeconds, v.Expires = new(seconds(r.ExpiresIn)), r.clock(r.ExpiresIn)
	}
	if !r.IsHTTP() && !r.IsRPC() {
		v.Note = r.Note
	}
	switch refusal, refused := errors.AsType[*onceward.RefusedError](r.Err); {
	case r.State == onceward.StateDone && refused && refusal.Is(onceward.ErrDamaged):
		v.Encrypted, v.Error = true, fmt.Sprint("the result cannot be shown: ", refusal.Cause)
	case r.Err != nil:
		v.setError(r.Err)
	case r.State != onceward.StateDone:
	case r.IsHTTP():
		v.setResponse(r.Result, withBody)
	case r.IsRPC():
		v.setReply(r.Result, withBody)
	case withBody:
		v.setBody(r.Result)
	}
	return v
}

func (v *View) setError(err error) {
	v.Error = err.Error()
	if permanent, ok := errors.AsType[*onceward.PermanentError](err); ok {
		v.Error, v.ErrorCode = permanent.Message, permanent.Code
	}
}

func (v *View) setResponse(result []byte, withBody bool) {
	resp, err := oncehttp.ParseResponse(result)
	if err != nil {
		v.setError(err)
		return
	}
	v.Status = resp.Status
	switch {
	case resp.Redacted:
		v.Error = "the response was redacted"
	case resp.NotKept:
		v.Error = "the response was too large to keep"
	case withBody:
		v.Headers = resp.Header
		v.setBody(resp.Body)
	}
}

func (v *View) setBody(body []byte) {
	v.Body = new(string(body))
	v.BodyBase64 = Exact(*v.Body)
}

func (r Record) clock(offset time.Duration) time.Time {
	return r.read.Add(offset).UTC().Round(time.Second)
}

func seconds(d time.Duration) float64 { return float64(d.Milliseconds()) / 1000 }
