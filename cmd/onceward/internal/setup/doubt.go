package setup

import (
	"net/http"
	"strconv"
)

// doubtSettings say which failures of the upstream leave a key in doubt.
type doubtSettings struct {
	handshake     bool
	doubtStatuses []string
}

func (r *Route) registerDoubt(f flags) {
	f.BoolVar(&r.handshake, "handshake", false,
		"hold a guarded body until the upstream asks for it, so that restarts leave no doubt; handlers must read the body before they act")
	f.StringSliceVar(&r.doubtStatuses, "doubt-status", nil, "`STATUSES` that leave a key in doubt, such as a load balancer's 502,504")
}

func (r *Route) assembleDoubt(a *assembly) error {
	releases, err := parseRelease(r.release)
	if err != nil {
		return err
	}
	for _, spec := range r.doubtStatuses {
		status, err := strconv.Atoi(spec)
		switch {
		case err != nil || status < 400 || status > 599:
			return mistake("doubt-status", "--doubt-status %q: want a status from 400 to 599, such as 502", spec)
		case releases(status, http.Header{"Retry-After": {"1"}}):
			return mistake("doubt-status", "--doubt-status %d is also in --release, which says that nothing was done: take it out of one", status)
		}
		a.proxy.DoubtStatuses = append(a.proxy.DoubtStatuses, status)
	}
	a.proxy.Handshake = r.handshake
	return nil
}
