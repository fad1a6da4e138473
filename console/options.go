package console

import (
	"net/http"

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
	return func(c *config) { c.decisions, c.tokens = c.decisions+1, tokens }
}

// AllowAnyone lets in whoever can reach the console, as the user "anonymous". So that a web site
// cannot point its own name at your server, requests must be for localhost, an IP address, or one of hosts.
func AllowAnyone(hosts ...string) Option {
	return func(c *config) { c.decisions, c.anyone, c.hosts = c.decisions+1, true, hosts }
}

// AnyJournal is a *journal.Journal, of any type of event.
type AnyJournal interface{ queue.Holder }

// Journal shows an open journal under a name. Outboxes and flows need no option: they are found in the Guard's store.
func Journal(name string, j AnyJournal) Option {
	return func(c *config) {
		named := queue.Named{Kind: queue.Journal, Name: name}
		if j != nil {
			named.Queue = queue.Of(j)
		}
		c.journals = append(c.journals, named)
	}
}
