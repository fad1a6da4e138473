package proxy

import (
	"net/http"

	"github.com/onceward/onceward/internal/problem"
)

// The shared problems advise a retry with the same key, which would promise an
// unguarded request a protection that it does not have.

func unguardedUnsent() problem.Problem {
	p := problem.UpstreamUnreachable
	p.Detail = "The request was not sent to the service, and did not run. Send it again."
	return p
}

func unguardedUnanswered(method string) problem.Problem {
	p := problem.OutcomeUnknown(http.StatusBadGateway, isSafe(method))
	p.Detail = "The request was sent to the service, which gave no answer. "
	if p.Retryable {
		p.Detail += "Send it again."
	} else {
		p.Detail += "It was not guarded, so a retry could run it twice: check what became of it."
	}
	return p
}
