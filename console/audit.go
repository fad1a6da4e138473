package console

import (
	"context"

	"github.com/onceward/onceward/internal/audit"
)

type auditView struct {
	audit.View
	KeyRef string `json:"key_ref,omitempty"`
}

func viewAudit(entries []audit.Entry) []auditView {
	views := make([]auditView, len(entries))
	for i, e := range entries {
		views[i].View = e.View()
		if e.Subject.Kind == audit.KindKey {
			views[i].KeyRef = keyRef(e.Subject.Name, e.Subject.Key)
		}
	}
	return views
}

func (c *Console) listAudit(ctx context.Context, r *request) (any, error) {
	q := r.query()
	f := audit.Filter{
		Actor: q.text("actor"), Text: unquoted(q.text("q")), OlderThan: q.olderThan(),
		Action:  audit.Action(q.oneOf("action", "resolve", "correct", "forget", "redact", "retry", "discard", "abort", "configure")),
		Via:     audit.Via(q.oneOf("via", "console", "api", "cli", "reconcile", "service")),
		Outcome: audit.Outcome(q.oneOf("outcome", "done", "changed", "refused", "unknown")),
	}
	cursor, limit := q.paging()
	if err := q.end(); err != nil {
		return nil, err
	}
	entries, next, err := c.trail.Page(ctx, f, cursor, limit)
	return newPage(viewAudit(entries), next), err
}
