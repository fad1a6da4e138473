package sqlitestore_test

import (
	"context"
	"testing"

	"github.com/onceward/onceward"
	"github.com/onceward/onceward/store/sqlstore"
	"github.com/onceward/onceward/store/storetest"
)

func TestConformance(t *testing.T) {
	storetest.Run(t, func(t *testing.T) onceward.Store { return open(t, tempPath(t)) })
}

func TestConformanceOfTransactions(t *testing.T) {
	s := open(t, tempPath(t))
	_, err := s.DB().ExecContext(t.Context(), "CREATE TABLE marks (mark TEXT)")
	check(t, err)
	storetest.RunTx(t, s, storetest.Work{
		Write: func(ctx context.Context, mark string) error {
			_, err := sqlstore.TxFrom(ctx).ExecContext(ctx, "INSERT INTO marks VALUES (?)", mark)
			return err
		},
		Written: func(ctx context.Context, mark string) (found bool, err error) {
			err = s.DB().QueryRowContext(ctx, "SELECT count(*) > 0 FROM marks WHERE mark = ?", mark).Scan(&found)
			return found, err
		},
	})
}
