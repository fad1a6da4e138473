package onceward

import (
	"context"

	"github.com/onceward/onceward/internal/inside"
)

func init() {
	inside.ListPage = func(ctx context.Context, guard, query any, cursor string) (any, string, error) {
		return guard.(*Guard).listPage(ctx, query.(Query), cursor)
	}
	inside.Redact = func(ctx context.Context, guard, entry any, stub []byte) error {
		return guard.(*Guard).redact(ctx, entry.(Entry), stub)
	}
}
