package signature

import (
	"cmp"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"maps"
	"mime"
	"net/http"
	"net/url"
	"slices"
	"strings"
)

// CheckURL returns an error if the sender signs the URL, and cannot know it.
func (s Sender) CheckURL() error {
	if !s.SignsURL() || (s.PublicURL == "" && s.TrustForwarded) {
		return nil
	}
	u, err := url.Parse(s.PublicURL)
	if err != nil || (u.Scheme != "https" && u.Scheme != "http") || u.Host == "" || u.User != nil || strings.ContainsAny(s.PublicURL, "?#") {
		return errors.New("twilio signs the URL that it calls, and needs the public URL up to the path, such as https://api.example.com")
	}
	return nil
}

// twilioMessages returns the public URL with the form's fields after it. Some of
// Twilio's products sign the port and some do not, so there is one message for each.
func (s Sender) twilioMessages(r *http.Request, body []byte) ([]message, error) {
	fields, err := twilioFields(r, body)
	if err != nil {
		return nil, err
	}
	base := s.publicURL(r)
	u, err := url.Parse(base)
	if err != nil {
		return nil, fmt.Errorf("%w: the forwarded headers do not make a URL", ErrMalformed)
	}
	switch {
	case u.Port() != "":
		u.Host = strings.TrimSuffix(u.Host, ":"+u.Port())
	case u.Scheme == "http":
		u.Host += ":80"
	default:
		u.Host += ":443"
	}
	target := r.RequestURI // as it was sent, even if a router has cut the path since
	if !strings.HasPrefix(target, "/") {
		target = r.URL.RequestURI()
	}
	return []message{{[]byte(base + target), fields}, {[]byte(u.String() + target), fields}}, nil
}

func (s Sender) publicURL(r *http.Request) string {
	if s.PublicURL != "" {
		return strings.TrimSuffix(s.PublicURL, "/")
	}
	first := func(name string) string {
		value, _, _ := strings.Cut(r.Header.Get(name), ",")
		return strings.TrimSpace(value)
	}
	return cmp.Or(first("X-Forwarded-Proto"), "https") + "://" + cmp.Or(first("X-Forwarded-Host"), r.Host)
}

// twilioFields returns the names and values of a form, sorted and run together. Any
// other body is covered by its digest, which is in the URL.
func twilioFields(r *http.Request, body []byte) ([]byte, error) {
	if r.Method != http.MethodPost && (r.Method != http.MethodGet || len(body) > 0) {
		return nil, fmt.Errorf("%w: Twilio signs only a POST, or a GET with no body", ErrWrong)
	}
	if query := r.URL.Query(); query.Has("bodySHA256") {
		if sum := sha256.Sum256(body); query.Get("bodySHA256") != hex.EncodeToString(sum[:]) {
			return nil, fmt.Errorf("%w: bodySHA256 is not the digest of this body", ErrWrong)
		}
		return nil, nil
	}
	form, ok := formOf(r, body)
	if !ok && len(body) > 0 {
		return nil, fmt.Errorf("%w: the body is not a form, and the URL has no bodySHA256", ErrMalformed)
	}
	var fields []byte
	for _, name := range slices.Sorted(maps.Keys(form)) {
		slices.Sort(form[name])
		for _, value := range slices.Compact(form[name]) {
			fields = append(append(fields, name...), value...)
		}
	}
	return fields, nil
}

func formOf(r *http.Request, body []byte) (_ url.Values, ok bool) {
	if media, _, _ := mime.ParseMediaType(r.Header.Get("Content-Type")); media != "application/x-www-form-urlencoded" {
		return nil, false
	}
	form, err := url.ParseQuery(string(body))
	return form, err == nil
}

// isTwilioReport reports whether a request is surely one whose answer Twilio does not
// read: the status of a message that was sent, or the progress of a call.
func isTwilioReport(r *http.Request, body []byte) bool {
	form, _ := formOf(r, body)
	status := form.Get("MessageStatus")
	return (status != "" && !strings.HasPrefix(status, "receiv")) || form.Get("CallbackSource") == "call-progress-events"
}
