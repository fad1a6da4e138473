package console

import (
	"bytes"
	"encoding/base64"
	"encoding/json"
	"errors"
	"io"
	"mime"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/onceward/onceward/internal/duration"
)

const (
	maxBody      = 1 << 20
	maxParameter = 8 << 10
	defaultLimit = 50
	maxLimit     = 1000
)

// A request comes from a user who may make it.
type request struct {
	*http.Request
	user User
	body []byte
}

// readBody insists on JSON's media type, which no form on another site can send.
func (r *request) readBody(w http.ResponseWriter) (err error) {
	mediaType, _, _ := mime.ParseMediaType(r.Header.Get("Content-Type"))
	if mediaType != "application/json" {
		return newProblem(http.StatusUnsupportedMediaType, "not_json", "Send the body as JSON, with Content-Type: application/json.")
	}
	r.body, err = io.ReadAll(http.MaxBytesReader(w, r.Body, maxBody))
	if _, tooLarge := errors.AsType[*http.MaxBytesError](err); tooLarge {
		return newProblem(http.StatusRequestEntityTooLarge, "too_large", "The body is over the limit of 1 MiB.")
	}
	if err != nil {
		return badRequest("The body did not arrive whole. Send it again.")
	}
	return nil
}

// decode refuses a field that it does not know: a mistyped dry_run must not make the change.
func (r *request) decode(into any) error {
	if !utf8.Valid(r.body) {
		return badRequest("The body is not UTF-8.")
	}
	d := json.NewDecoder(bytes.NewReader(bytes.TrimPrefix(r.body, []byte("\ufeff"))))
	d.DisallowUnknownFields()
	if err := d.Decode(into); err != nil {
		return badRequest("The body is not what this route takes: %v.", err)
	}
	if _, err := d.Token(); !errors.Is(err, io.EOF) {
		return badRequest("The body goes on after its JSON.")
	}
	return nil
}

// A query reads a list's parameters, and keeps the first error.
type query struct {
	values url.Values
	err    error
}

func (r *request) query() *query {
	q := &query{}
	var err error
	if q.values, err = url.ParseQuery(r.URL.RawQuery); err != nil {
		q.refuse("The query cannot be read: %v.", err)
	}
	return q
}

func (q *query) refuse(format string, args ...any) {
	if q.err == nil {
		q.err = badRequest(format, args...)
	}
}

// end refuses a parameter that was not read. Ignoring a mistyped filter would list, for a bulk change, more than was meant.
func (q *query) end() error {
	for name := range q.values {
		q.refuse("This list has no parameter %q.", name)
	}
	return q.err
}

func (q *query) text(name string) string {
	text := q.values.Get(name)
	if len(q.values[name]) > 1 || len(text) > maxParameter {
		q.refuse("Give %s once, in up to %d bytes.", name, maxParameter)
	}
	q.values.Del(name)
	return text
}

func (q *query) oneOf(name string, choices ...string) string {
	text := q.text(name)
	if text != "" && !slices.Contains(choices, text) {
		q.refuse("%s must be one of %s.", name, strings.Join(choices, ", "))
	}
	return text
}

func (q *query) number(name string, least, most, otherwise int) int {
	text := q.text(name)
	if text == "" {
		return otherwise
	}
	n, err := strconv.Atoi(text)
	if err != nil || n < least || n > most {
		q.refuse("%s must be a whole number from %d to %d.", name, least, most)
	}
	return n
}

func (q *query) httpStatus() int { return q.number("status", 100, 999, 0) }

func (q *query) paging() (cursor string, limit int) {
	return q.text("cursor"), q.number("limit", 1, maxLimit, defaultLimit)
}

func (q *query) olderThan() time.Duration {
	text := q.text("older_than")
	if strings.Trim(text, "0123456789.") == "" {
		text = "0" + text + "s"
	}
	d, err := duration.Parse(text)
	if err != nil || d < 0 {
		q.refuse("older_than must be a number of seconds, or a duration such as 90m or 2d.")
	}
	return d
}

// A page is one part of a list.
type page[T any] struct {
	Items []T     `json:"items"`
	Next  *string `json:"next"`
}

func newPage[T any](items []T, next string) page[T] {
	p := page[T]{Items: append([]T{}, items...)}
	if next != "" {
		p.Next = &next
	}
	return p
}

// refOf makes any bytes fit for a URL's path and for JSON.
func refOf(text string) string { return base64.RawURLEncoding.EncodeToString([]byte(text)) }

func parseRef(ref string) (text string, ok bool) {
	b, err := base64.RawURLEncoding.DecodeString(ref)
	return string(b), err == nil && len(b) > 0 && refOf(string(b)) == ref
}

func seconds(d time.Duration) float64 { return float64(max(d, 0).Milliseconds()) / 1000 }
