package keys

import (
	"bytes"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"unicode/utf8"

	"github.com/onceward/onceward/internal/rpcreply"
)

// maxStatusMessage keeps a message, which travels percent-encoded in a trailer, well within the
// 8 KiB that gRPC clients commonly take.
const maxStatusMessage = 1000

// Replied resolves an RPC's record with the reply that retries get, in protobuf's JSON form. Only
// the server has the schema, so it is the first retry that shows whether the reply fits.
func Replied(reply []byte) (Change, error) {
	reply = bytes.TrimSpace(bytes.TrimPrefix(reply, []byte("\ufeff")))
	if err := json.Unmarshal(reply, new(json.RawMessage)); err != nil {
		return nil, fmt.Errorf("the reply is not JSON: %w", err)
	}
	if !utf8.Valid(reply) {
		return nil, errors.New("the reply is not valid UTF-8")
	}
	body := rpcreply.Message{Type: rpcreply.JSON, Value: reply}
	return rpcResolution(rpcreply.Reply{Body: body}, warnOfReply(reply)), nil
}

// Failed resolves an RPC's record with the error that retries get. The code is a name or a number.
func Failed(code, message string) (Change, error) {
	c, err := rpcreply.ParseCode(code)
	switch {
	case err != nil:
		return nil, err
	case c == rpcreply.OK:
		return nil, errors.New("a call that succeeded needs its reply, and no code")
	case len(message) > maxStatusMessage:
		return nil, fmt.Errorf("the message is over the limit of %d bytes", maxStatusMessage)
	case !utf8.ValidString(message):
		return nil, errors.New("the message is not valid UTF-8")
	}
	status := rpcreply.Status{Code: c, Text: message}
	return rpcResolution(rpcreply.Reply{Status: status}, warnOfStatus(status)), nil
}

func rpcResolution(reply rpcreply.Reply, warnings []string) resolution {
	return resolution{suits: anRPC, reply: reply, status: int(reply.Status.Code), warnings: warnings}
}

// hasMethod takes an HTTP method, an RPC's full method, or a service with a slash at its end. The
// start of a method's name is not enough, or a verdict on Create would also reach CreateBatch.
func (r Record) hasMethod(method string) bool {
	if !r.IsRPC() {
		return strings.EqualFold(r.Method, method)
	}
	method = "/" + strings.TrimPrefix(method, "/")
	return r.RPCMethod == method || strings.HasSuffix(method, "/") && strings.HasPrefix(r.RPCMethod, method)
}

func (r *Record) readReply() {
	reply, err := rpcreply.Decode(r.Result)
	if err != nil {
		return
	}
	r.reply, r.Redacted = reply, reply.Omitted == rpcreply.Redacted
	r.notKept = reply.Omitted != 0
}

func (r Record) replyRetry() Retry {
	switch {
	case r.reply == nil:
		return Retry{RetryDamaged, wontRun + "It gets an error, since the stored reply cannot be read."}
	case r.reply.Status.Code != rpcreply.OK:
		return Retry{RetryReplay, fmt.Sprintf("%sIt gets the stored error, with code %s.", wontRun, r.reply.Status.Code)}
	case r.reply.Body.Type == rpcreply.JSON:
		return Retry{RetryReplay, wontRun + "It gets the reply that was written by hand if that fits the method's reply type, and otherwise an error until the verdict is corrected."}
	default:
		return Retry{RetryReplay, wontRun + "It gets the stored reply."}
	}
}

func (v *View) setReply(result []byte, withBody bool) {
	reply, err := rpcreply.Decode(result)
	if err != nil {
		v.setError(err)
		return
	}
	v.RPCCode = reply.Status.Code.String()
	switch {
	case reply.Omitted == rpcreply.Redacted:
		v.Error = "the reply was redacted"
	case reply.Omitted == rpcreply.TooLarge:
		v.Error = "the reply was too large to keep"
	case reply.Omitted != 0:
		v.Error = "the reply could not be encoded"
	case withBody:
		v.Headers, v.Trailers = showMetadata(reply.Header), showMetadata(reply.Trailer)
		v.RPCMessage, v.BodyType = reply.Status.Text, reply.Body.Type
		for _, detail := range reply.Status.Details {
			v.RPCDetails = append(v.RPCDetails, Detail(detail))
		}
		if reply.Status.Code == rpcreply.OK {
			v.setBody(reply.Body.Value)
		}
	}
}

// A Detail is one of an RPC error's details, in protobuf's wire form.
type Detail struct {
	Type  string `json:"type"`
	Value []byte `json:"value_base64"`
}

// showMetadata has binary values in base64, as they are sent.
func showMetadata(md rpcreply.Metadata) map[string][]string {
	for name, values := range md {
		if !strings.HasSuffix(name, "-bin") {
			continue
		}
		for i, value := range values {
			values[i] = base64.StdEncoding.EncodeToString([]byte(value))
		}
	}
	return md
}
