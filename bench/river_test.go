package bench

import (
	"context"
	"log/slog"
	"strings"
	"sync"
	"testing"

	"github.com/jackc/pgx/v5/pgxpool"
	"github.com/riverqueue/river"
	"github.com/riverqueue/river/riverdriver/riverpgxv5"
	"github.com/riverqueue/river/rivermigrate"

	"github.com/onceward/onceward/bench/internal/versus"
	"github.com/onceward/onceward/internal/testserver"
)

type job struct {
	N       uint64
	Payload string
}

func (job) Kind() string { return "event" }

// BenchmarkRiver takes events from post to done, beside a job queue on PostgreSQL. For both, that
// ends when the function has run, and recording it may follow.
func BenchmarkRiver(b *testing.B) {
	const goroutines = 64
	pool, err := pgxpool.New(b.Context(), testserver.Postgres(b, "fsync=on").URL+"&pool_max_conns=70")
	check(b, err)
	b.Cleanup(pool.Close)
	quiet := slog.New(slog.DiscardHandler)
	migrator, err := rivermigrate.New(riverpgxv5.New(pool), &rivermigrate.Config{Logger: quiet})
	check(b, err)
	_, err = migrator.Migrate(b.Context(), rivermigrate.DirectionUp, nil)
	check(b, err)

	var waiting sync.Map
	workers := river.NewWorkers()
	river.AddWorker(workers, river.WorkFunc(func(_ context.Context, j *river.Job[job]) error {
		done, _ := waiting.LoadAndDelete(j.Args.N)
		close(done.(chan struct{}))
		return nil
	}))
	// At its default pace it looks for jobs ten times a second, and that wait would be all that is measured.
	client, err := river.NewClient(riverpgxv5.New(pool), &river.Config{
		Workers: workers, Logger: quiet, Queues: map[string]river.QueueConfig{river.QueueDefault: {MaxWorkers: 1000}},
		FetchCooldown: river.FetchCooldownMin, FetchPollInterval: 5 * river.FetchPollIntervalMin,
	})
	check(b, err)
	check(b, client.Start(context.Background()))
	b.Cleanup(func() { check(b, client.Stop(context.Background())) })

	payload := strings.Repeat("x", eventSize)
	versus.Run(b, goroutines, journalSide(b), func(ctx context.Context, n uint64) error {
		done := make(chan struct{})
		waiting.Store(n, done)
		if _, err := client.Insert(ctx, job{n, payload}, nil); err != nil {
			return err
		}
		<-done
		return nil
	})
}
