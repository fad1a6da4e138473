package admit

import (
	"net/http"
	"time"
)

// A Delivery is what the middleware has made of a webhook's request.
type Delivery struct {
	// Name is the webhook's, and ID the delivery's.
	Name, ID string
	// Key tells it from the webhook's other deliveries, which can have the same id at another path.
	Key string
	// Body is only valid during the call that it is passed to.
	Body []byte
	// Verified says that the webhook has a sender, whose signature it had.
	Verified bool
	// Reruns says that the policy runs an id in doubt again, with no verdict.
	Reruns bool
	// Record returns the Key, State and Resolved of the Guard's entry for it.
	Record func() (key, state string, resolved bool, err error)
}

// An Inbox is a Gate that can keep a webhook's deliveries for later.
type Inbox interface {
	// Keeps reports whether it wants those at this path.
	Keeps(path string) bool
	// Receive answers one that has passed its checks, and needs no answer from the handler.
	Receive(http.ResponseWriter, *http.Request, Delivery) Result
}

// A Courier is the Gate of a delivery that an Inbox has kept.
type Courier interface {
	// Kept returns what was known when the delivery was received.
	Kept() (id string, received time.Time, verified bool)
	// Present reports whether the delivery is to run now.
	Present(Delivery) bool
}
