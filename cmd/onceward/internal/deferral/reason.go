package deferral

import (
	"fmt"
	"net/http"
	"strings"

	"github.com/onceward/onceward"
)

// A Code is a kind of Reason. Codes are stored, so none may change.
type Code string

// The codes. A reason that the queue itself gave, such as a crash, has none.
const (
	InDoubt         Code = "in-doubt"
	TooOld          Code = "too-old"
	KeyUsed         Code = "key-used"
	ServerError     Code = "server-error"
	SettingsChanged Code = "settings-changed"
	Refused         Code = "refused"
	Unreadable      Code = "unreadable"
)

// A Reason says why a request is kept as failed. Its Text is only for people.
type Reason struct {
	Code Code
	Text string
}

var (
	errInDoubt         = Reason{InDoubt, "in doubt: it may or may not have taken effect"}
	errTooOld          = Reason{TooOld, "older than the TTL: had it run elsewhere, that would be forgotten by now"}
	errKeyUsed         = Reason{KeyUsed, "its key has since been used, by a retry with other credentials or by another request"}
	errServerError     = Reason{ServerError, "the upstream answered with a server error, which its retries now get"}
	errSettingsChanged = Reason{SettingsChanged, "the proxy's settings have changed, and no longer guard it under the same key"}
)

func refusedWith(status int) Reason {
	return Reason{Refused, fmt.Sprintf("the upstream refused it with %d %s", status, http.StatusText(status))}
}

// unreadable fails a request for good, as its bytes make no sense.
func unreadable(err error) error { return onceward.Permanent(Reason{Unreadable, err.Error()}) }

// Error returns the form in which a queue stores the reason: "[code] text".
func (r Reason) Error() string { return "[" + string(r.Code) + "] " + r.Text }

// uncoded has the codes of the reasons that journals hold as bare text, by how they
// start. These are stored too, and must not follow a change to the texts above.
var uncoded = map[string]Code{
	"in doubt: it may or may not":               InDoubt,
	"older than the TTL":                        TooOld,
	"its key has since been used":               KeyUsed,
	"the upstream answered with a server error": ServerError,
	"the proxy's settings have changed":         SettingsChanged,
	"the upstream refused it with":              Refused,
}

func parseReason(stored string) Reason {
	if code, text, ok := strings.Cut(stored, "] "); ok && strings.HasPrefix(code, "[") {
		return Reason{Code(code[1:]), text}
	}
	for start, code := range uncoded {
		if strings.HasPrefix(stored, start) {
			return Reason{code, stored}
		}
	}
	return Reason{Text: stored}
}
