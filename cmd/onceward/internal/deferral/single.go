package deferral

import (
	"context"
	"net/http"

	"github.com/onceward/onceward"
)

// A Single is a Deferrer in front of a proxy that has one route for good.
type Single struct {
	*Deferrer
	route *Route
}

// OpenSingle is [Open] for such a proxy. It sets the Name and the Router of c.
func OpenSingle(ctx context.Context, g *onceward.Guard, c Config, route *Route) (*Single, error) {
	c.Name, c.Router = route.Name, func(string, string) *Route { return route }
	d, err := Open(ctx, g, c, route)
	if err != nil {
		return nil, err
	}
	return &Single{d, route}, nil
}

func (s *Single) ServeHTTP(w http.ResponseWriter, r *http.Request) { s.Serve(w, r, s.route) }
