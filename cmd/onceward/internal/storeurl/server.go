package storeurl

import (
	"cmp"
	"fmt"
	"net/url"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

// A server is the URL of a SQL server, taken apart. Its password is kept from the parsers of the
// drivers, whose errors quote what they were given.
type server struct {
	scheme, user, password string
	hosts                  string // as written: some drivers take a list
	database               string
	params                 url.Values
}

var (
	urlPattern  = regexp.MustCompile(`^(\w+)://(?:([^/?#]*)@)?([^/?#@]*)(?:/([^?#@]*))?(?:\?([^#@]*))?$`)
	hostPattern = regexp.MustCompile(`^(\[[[:xdigit:]:.]+(%25\w+)?\]|[\w.%-]*)(:\d{1,5})?$`)
)

// afterPassword are the parameters that may follow a password in a query. Any
// other may be the rest of a password that holds an &.
var afterPassword = strings.Fields(`table user password socket host port dbname
	sslmode sslrootcert sslcert sslkey sslpassword channel_binding application_name connect_timeout
	target_session_attrs options search_path tls ssl-mode ssl-ca ssl-cert ssl-key timeout`)

// parseServer is stricter than url.Parse, which takes part of a password with a
// bare / or ? for a host or a path: those are printed in errors.
func parseServer(raw string) (server, error) {
	m := urlPattern.FindStringSubmatch(raw)
	if m == nil || slices.ContainsFunc(strings.Split(m[3], ","), func(h string) bool { return !hostPattern.MatchString(h) }) {
		return server{}, errMalformed
	}
	var malformed bool
	unescape := func(s string) string {
		s, err := url.PathUnescape(s)
		malformed = malformed || err != nil
		return s
	}
	user, password, _ := strings.Cut(m[2], ":")
	s := server{
		scheme: strings.ToLower(m[1]), user: unescape(user), password: unescape(password),
		hosts: m[3], database: unescape(m[4]), params: url.Values{},
	}
	pastPassword := false
	for pair := range strings.FieldsFuncSeq(m[5], func(r rune) bool { return r == '&' }) {
		name, value, ok := strings.Cut(pair, "=")
		name = unescape(name)
		if !ok || (pastPassword && !slices.Contains(afterPassword, name)) {
			return server{}, fmt.Errorf("%w: write each parameter as NAME=VALUE, any password last, and & in a value as %%26", ErrInvalid)
		}
		pastPassword = pastPassword || strings.Contains(strings.ToLower(name), "password")
		s.params.Add(name, unescape(value))
		malformed = malformed || (!pastPassword && hidesPassword(value)) || len(s.params[name]) > 1
	}
	if malformed || hidesPassword(s.database) || hidesPassword(s.user) || strings.Contains(s.user, ":") {
		return server{}, errMalformed
	}
	s.password = cmp.Or(s.take("password"), s.password)
	return s, nil
}

// hidesPassword reports whether a mistyped separator has made a password part of s.
func hidesPassword(s string) bool { return strings.Contains(strings.ToLower(s), "password=") }

var errMalformed = fmt.Errorf("%w: want SCHEME://USER:PASSWORD@HOST:PORT/DATABASE?NAME=VALUE&NAME=VALUE, each name once; "+
	"in a password or a value, write / ? # @ %% as %%2F %%3F %%23 %%40 %%25", ErrInvalid)

// take removes a parameter, and returns its value.
func (s server) take(name string) string {
	defer s.params.Del(name)
	return s.params.Get(name)
}

// withoutPassword puts together what is left of the URL.
func (s server) withoutPassword() string {
	text := s.scheme + "://"
	if s.user != "" {
		text += url.User(s.user).String() + "@"
	}
	text += s.hosts + "/" + url.PathEscape(s.database)
	if len(s.params) > 0 {
		text += "?" + strings.ReplaceAll(s.params.Encode(), "+", "%20")
	}
	return text
}

var secretPattern = regexp.MustCompile(`(?is)://(.*(@|password=).*)`)

// Hide removes from text each URL in args that may hold a password. It is for
// errors that quote an argument which was put in the wrong place.
func Hide(text string, args []string) string {
	for _, arg := range args {
		if m := secretPattern.FindStringSubmatch(arg); m != nil {
			quoted := strconv.Quote(m[1])
			text = strings.NewReplacer("://"+m[1], "://…", "://"+quoted[1:len(quoted)-1], "://…").Replace(text)
		}
	}
	return text
}
