package setup

import (
	"context"
	"fmt"
	"time"

	"github.com/onceward/onceward"
	"github.com/onceward/onceward/cmd/onceward/internal/flagtype"
)

// A retention is that of the audit trail. The store remembers it, so one that is not given changes nothing.
type retention struct {
	flagtype.Duration
	given bool
}

func (r *retention) register(f flags) {
	f.Var(r, "audit-retention", "keep new audit entries this long from now on; 0 is for ever (default: as last set in the store, or 400d)")
}

// String tells zero from none, so that a reload notices the difference.
func (r *retention) String() string {
	if !r.given {
		return ""
	}
	return r.Duration.String()
}

func (r *retention) Set(text string) error {
	r.given = text != ""
	if !r.given {
		return nil
	}
	return r.Duration.Set(text)
}

func (r *retention) apply(ctx context.Context, g *onceward.Guard) error {
	if !r.given {
		return nil
	}
	if err := g.SetAuditRetention(ctx, time.Duration(r.Duration)); err != nil {
		return fmt.Errorf("--audit-retention: %w", err)
	}
	return nil
}
