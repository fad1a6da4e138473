package deferral

import (
	"errors"
	"fmt"
	"net/http"
	"regexp"
	"strconv"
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
	Undelivered     Code = "undelivered"
)

// A Reason says why a request is kept as failed. Its Text is only for people.
type Reason struct {
	Code Code
	Text string
}

var (
	errInDoubt         = spelled(InDoubt)
	errTooOld          = spelled(TooOld)
	errKeyUsed         = spelled(KeyUsed)
	errServerError     = spelled(ServerError)
	errSettingsChanged = spelled(SettingsChanged)
)

func spelled(c Code) Reason { return Reason{c, journalSpelling[c]} }

func refusedWith(status int) Reason {
	return Reason{Refused, fmt.Sprintf("the upstream refused it with %d %s", status, http.StatusText(status))}
}

// storedStatus is where [refusedWith] and [answer.describe] put a status. Queues store those words, so they must not change.
var storedStatus = regexp.MustCompile(`the upstream (?:answered|refused it with) (\d{3})\b`)

// status returns that of the answer which r tells of, or zero.
func (r Reason) status() (status int) {
	if m := storedStatus.FindStringSubmatch(r.Text); m != nil {
		status, _ = strconv.Atoi(m[1]) // it is three digits
	}
	return status
}

// unreadable fails a request for good, as its bytes make no sense.
func unreadable(err error) error { return onceward.Permanent(Reason{Unreadable, err.Error()}) }

// Error returns the form in which a reason is stored, "[code] text", unless [forJournal] has another.
func (r Reason) Error() string { return "[" + string(r.Code) + "] " + r.Text }

// A journal spells these codes as sentences, which every release must find unchanged.
var journalSpelling = map[Code]string{
	InDoubt:         "in doubt: it may or may not have taken effect",
	TooOld:          "older than the TTL: had it run elsewhere, that would be forgotten by now",
	KeyUsed:         "its key has since been used, by a retry with other credentials or by another request",
	ServerError:     "the upstream answered with a server error, which its retries now get",
	SettingsChanged: "the proxy's settings have changed, and no longer guard it under the same key",
}

// A respelled error keeps the marks of the one in it.
type respelled struct {
	error
	text string
}

func (e respelled) Error() string { return e.text }
func (e respelled) Unwrap() error { return e.error }

// forJournal returns err with the text that a journal stores for it.
func forJournal(err error) error {
	if r, ok := errors.AsType[Reason](err); ok && journalSpelling[r.Code] != "" {
		return respelled{err, journalSpelling[r.Code]}
	}
	return err
}

func parseReason(stored string) Reason {
	if code, text, ok := strings.Cut(stored, "] "); ok && strings.HasPrefix(code, "[") {
		return Reason{Code(code[1:]), text}
	}
	for code, spelling := range journalSpelling {
		if stored == spelling {
			return Reason{code, stored}
		}
	}
	return Reason{Text: stored}
}
