package admit

import "bytes"

// A BodyInMemory is a request's body that the middleware has read whole, and gives to its handler.
type BodyInMemory interface {
	// InMemory returns the body's own reader, which never waits.
	InMemory() *bytes.Reader
}
