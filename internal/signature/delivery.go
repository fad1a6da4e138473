package signature

import (
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"net/http"
)

// ID returns the id of a verified delivery, or "" if it has none.
func (v *Verifier) ID(r *http.Request, body []byte) string {
	s := v.sender.of(r)
	if s.IDField == "" {
		return r.Header.Get(s.IDHeader)
	}
	id := member(body, s.IDField)
	if id == "" && s.name == slack { // a challenge or a command is known by what was signed
		digest := sha256.New()
		digest.Write([]byte(r.Header.Get(s.TimestampHeader) + ":"))
		digest.Write(body)
		return "signed-" + hex.EncodeToString(digest.Sum(nil)[:16])
	}
	return id
}

// NeedsAnswer reports whether the sender may act on the body of the answer, which must
// then be the receiver's own: for Stripe's card authorizations, Slack's challenge and
// commands, and Twilio's TwiML.
func (v *Verifier) NeedsAnswer(r *http.Request, body []byte) bool {
	switch v.sender.name {
	case stripe:
		return member(body, "type") == "issuing_authorization.request"
	case slack:
		return member(body, v.sender.IDField) == ""
	case twilio:
		return !isTwilioReport(r, body)
	default:
		return false
	}
}

// member returns a string at the top of a JSON object, or "".
func member(body []byte, name string) (text string) {
	var members map[string]json.RawMessage // not a struct, which would ignore letter case
	if json.Unmarshal(body, &members) == nil {
		_ = json.Unmarshal(members[name], &text) // anything else leaves it empty
	}
	return text
}
