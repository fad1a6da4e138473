package console

import (
	"errors"
	"fmt"
	"net/http"
	"reflect"
	"slices"
	"strings"

	"github.com/onceward/onceward/internal/operator/host"
	"github.com/onceward/onceward/internal/operator/queue"
)

// An Option configures [New].
type Option func(*config)

type config struct {
	decisions int // how many options said who may use the console
	authorize func(*http.Request) (User, bool)
	tokens    []Token
	anyone    bool
	hosts     []string
	journals  []queue.Named
	hooks     host.Hooks
}

// A User is someone who may use the console.
type User struct {
	// Name is who the audit trail says has acted. A user without one can change nothing.
	Name string
	// ReadOnly lets the user see everything, and change nothing.
	ReadOnly bool
}

// Authorize lets in those for whom identify reports true. It is called for each request
// to the API, concurrently. The page's own files hold no data, and are served to anyone.
func Authorize(identify func(*http.Request) (User, bool)) Option {
	return func(c *config) { c.decisions, c.authorize = c.decisions+1, identify }
}

// A Token lets a user in.
type Token struct {
	// Name and ReadOnly are those of the [User].
	Name     string
	ReadOnly bool
	// Secret has 16 or more ASCII characters, and no space.
	Secret string
}

// Tokens lets in requests with the header "Authorization: Bearer SECRET". The page asks for the secret.
func Tokens(tokens ...Token) Option {
	return func(c *config) { c.decisions, c.tokens = c.decisions+1, slices.Clone(tokens) }
}

// AllowAnyone lets in whoever can reach the console, as the user "anonymous". So that a web site
// cannot point its own name at your server, requests must be for localhost, an IP address, or one of hosts.
func AllowAnyone(hosts ...string) Option {
	return func(c *config) { c.decisions, c.anyone, c.hosts = c.decisions+1, true, slices.Clone(hosts) }
}

// AnyJournal is a *journal.Journal, of any type of event. No other type is meant to implement it.
type AnyJournal interface{ queue.Holder }

// Journal shows an open journal under a name. Outboxes and flows need no option: they are found in the Guard's store.
func Journal(name string, j AnyJournal) Option {
	return func(c *config) {
		named := queue.Named{Kind: queue.Journal, Name: name}
		if v := reflect.ValueOf(j); v.IsValid() && !v.IsZero() {
			named.Queue = queue.Of(j)
		}
		c.journals = append(c.journals, named)
	}
}

const minSecret = 16

func (c *config) check() error {
	switch {
	case c.decisions != 1:
		return errors.New("say who may use the console, with exactly one of Authorize, Tokens and AllowAnyone")
	case c.authorize == nil && len(c.tokens) == 0 && !c.anyone:
		return errors.New("nobody could use the console: Authorize needs a function, and Tokens needs a token")
	}
	for i, t := range c.tokens {
		switch {
		case t.Name == "":
			return fmt.Errorf("token %d has no name, which the audit trail needs", i+1)
		case len(t.Secret) < minSecret || strings.ContainsFunc(t.Secret, func(r rune) bool { return r <= ' ' || r > '~' }):
			return fmt.Errorf("the secret of token %q must have %d or more ASCII characters, and no space", t.Name, minSecret)
		case slices.ContainsFunc(c.tokens[:i], func(other Token) bool { return other.Secret == t.Secret }):
			return fmt.Errorf("token %q has the secret of another", t.Name)
		}
	}
	for i, j := range c.journals {
		switch {
		case j.Name == "" || j.Queue == nil:
			return fmt.Errorf("journal %q needs a name, and must be open", j.Name)
		case slices.ContainsFunc(c.journals[:i], func(other queue.Named) bool { return other.Name == j.Name }):
			return fmt.Errorf("two journals have the name %q", j.Name)
		}
	}
	return nil
}
