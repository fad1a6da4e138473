package signature

import (
	"encoding/base64"
	"encoding/hex"
	"fmt"
	"net/http"
	"strconv"
	"strings"
	"time"
)

// maxHeader bounds the signatures in a header to about 80.
const maxHeader = 4 << 10

// A stamp is what a request's headers say of its signing.
type stamp struct {
	macs      [][]byte
	timestamp string // as it was sent, and signed
	time      time.Time
}

// of returns the description that applies to r, for a sender with two ways to sign.
func (s Sender) of(r *http.Request) Sender {
	switch {
	case s.name == standard && r.Header.Get(s.Header) == "" && r.Header.Get("Svix-Signature") != "":
		return s.asSvix()
	case s.name == twilio && strings.Contains(r.Header.Get("X-Twilio-Webhooks-Signature-Settings"), "algorithm=HMAC_SHA256"):
		s.Algorithm = "sha256"
	}
	return s
}

func (s Sender) asSvix() Sender {
	s.Header, s.TimestampHeader, s.IDHeader = "Svix-Signature", "Svix-Timestamp", "Svix-Id"
	return s
}

func (s Sender) read(h http.Header) (got stamp, err error) {
	value, err := only(h, s.Header)
	if err != nil {
		return stamp{}, err
	}
	items := []string{value}
	if separator := s.separator(); separator != "" {
		items = strings.Split(value, separator)
	}
	size := algorithms[s.Algorithm]().Size()
	for _, item := range items { // those of other versions are passed over
		text, ours := strings.CutPrefix(item, s.Prefix)
		if mac, err := s.decode(text); ours && err == nil && len(mac) == size {
			got.macs = append(got.macs, mac)
		}
	}
	if len(got.macs) == 0 {
		return stamp{}, fmt.Errorf("%w: %s does not hold %s", ErrMalformed, s.Header,
			strings.TrimPrefix(fmt.Sprintf("%s and %d bytes in %s", s.Prefix, size, s.Encoding), " and "))
	}
	if strings.Contains(s.Signed, "{id}") {
		if _, err := only(h, s.IDHeader); err != nil {
			return stamp{}, err
		}
	}
	if s.hasTime() {
		got.timestamp, got.time, err = s.readTime(h, items)
	}
	return got, err
}

// readTime takes the items of the signature's header too, since Stripe's time is one of them.
func (s Sender) readTime(h http.Header, items []string) (text string, _ time.Time, err error) {
	if s.name == stripe {
		for _, item := range items {
			if value, isTime := strings.CutPrefix(item, "t="); isTime {
				text = value // the last one counts, as in Stripe's library for Node
			}
		}
	} else if text, err = only(h, s.TimestampHeader); err != nil {
		return "", time.Time{}, err
	}
	seconds, err := strconv.ParseUint(text, 10, 40)
	if err != nil {
		return "", time.Time{}, fmt.Errorf("%w: it has no time in seconds since 1970", ErrMalformed)
	}
	return text, time.Unix(int64(seconds), 0), nil
}

// only returns a header's one value. Given two, the receiver might read the one that was not checked.
func only(h http.Header, name string) (string, error) {
	switch values := h.Values(name); {
	case len(values) > 1:
		return "", fmt.Errorf("%w: %s is sent more than once", ErrMalformed, name)
	case len(values) == 0 || values[0] == "":
		return "", fmt.Errorf("%w: there is no %s header", ErrMissing, name)
	case len(values[0]) > maxHeader:
		return "", fmt.Errorf("%w: %s is over %d bytes", ErrMalformed, name, maxHeader)
	default:
		return values[0], nil
	}
}

func (s Sender) write(h http.Header, made stamp) {
	var items []string
	if s.name == stripe {
		items = append(items, "t="+made.timestamp)
	}
	for _, mac := range made.macs {
		items = append(items, s.Prefix+s.encode(mac))
	}
	h.Set(s.Header, strings.Join(items, s.separator()))
	if s.TimestampHeader != "" {
		h.Set(s.TimestampHeader, made.timestamp)
	}
	// Svix's libraries prefer their own names, where a delivery has both sets.
	if svix := s.asSvix(); s.name == standard && s != svix && h.Get(svix.Header) != "" {
		h.Set(svix.IDHeader, h.Get(s.IDHeader))
		svix.write(h, made)
	}
}

func (s Sender) decode(text string) ([]byte, error) {
	if s.Encoding == "hex" {
		return hex.DecodeString(text)
	}
	return base64.StdEncoding.Strict().DecodeString(text)
}

func (s Sender) encode(mac []byte) string {
	if s.Encoding == "hex" {
		return hex.EncodeToString(mac)
	}
	return base64.StdEncoding.EncodeToString(mac)
}
