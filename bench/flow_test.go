package bench

import (
	"context"
	"fmt"
	"log/slog"
	"testing"
	"time"

	"github.com/dbos-inc/dbos-transact-golang/dbos"
	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/onceward/onceward/bench/internal/versus"
	"github.com/onceward/onceward/flow"
	"github.com/onceward/onceward/internal/testserver"
)

var stepNames = []string{"reserve", "charge", "ship"}

func doNothing(context.Context) (string, error) { return "done", nil }

// BenchmarkFlow runs flows of three steps to their results, beside DBOS on the same server.
func BenchmarkFlow(b *testing.B) {
	for _, goroutines := range []int{64, 1} {
		b.Run(fmt.Sprint("goroutines=", goroutines), func(b *testing.B) {
			url := testserver.Postgres(b, "fsync=on", "max_connections=200").URL
			versus.Run(b, goroutines, flowSide(b, url), dbosSide(b, url))
		})
	}
}

func flowSide(b *testing.B, url string) versus.Side {
	g, _ := guardOnPool(b, url)
	checkout, err := flow.Open(b.Context(), g, "checkout", func(ctx context.Context, _ job) (result string, err error) {
		for _, name := range stepNames {
			if result, err = flow.Step(ctx, name, doNothing); err != nil {
				break
			}
		}
		return result, err
	})
	check(b, err)
	b.Cleanup(func() { check(b, checkout.Close()) })
	return func(ctx context.Context, n uint64) error {
		_, err := checkout.Run(ctx, fmt.Sprint("order-", n), job{n, jobPayload})
		return err
	}
}

func dbosCheckout(ctx dbos.Context, _ job) (result string, err error) {
	for _, name := range stepNames {
		if result, err = dbos.RunAsStep(ctx, doNothing, dbos.WithStepName(name)); err != nil {
			break
		}
	}
	return result, err
}

func dbosSide(b *testing.B, url string) versus.Side {
	pool, err := pgxpool.New(b.Context(), url+"&pool_max_conns=70")
	check(b, err)
	app, err := dbos.NewContext(context.Background(), dbos.Config{AppName: "bench", SystemDBPool: pool, Logger: slog.New(slog.DiscardHandler)})
	check(b, err)
	dbos.RegisterWorkflow(app, dbosCheckout)
	check(b, dbos.Launch(app))
	b.Cleanup(func() { _ = dbos.Shutdown(app, 5*time.Second) })
	return func(_ context.Context, n uint64) error {
		handle, err := dbos.RunWorkflow(app, dbosCheckout, job{n, jobPayload}, dbos.WithWorkflowID(fmt.Sprint("order-", n)))
		if err == nil {
			_, err = handle.GetResult()
		}
		return err
	}
}
