package bench

import (
	"context"
	"log/slog"
	"strings"
	"sync"
	"testing"

	"github.com/jackc/pgx/v5"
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

var jobPayload = strings.Repeat("x", eventSize)

// BenchmarkRiver takes events from post to done, beside a job queue on PostgreSQL. For both, that
// ends when the function has run, and recording it may follow.
func BenchmarkRiver(b *testing.B) {
	versus.Run(b, 64, journalSide(b), riverSide(b, testserver.Postgres(b, "fsync=on").URL, false))
}

// awaited are the jobs whose posters wait for them to run.
type awaited struct{ jobs sync.Map }

// side posts a job, and waits until it has run.
func (a *awaited) side(post func(context.Context, job) error) versus.Side {
	return func(ctx context.Context, n uint64) error {
		done := make(chan struct{})
		a.jobs.Store(n, done)
		if err := post(ctx, job{n, jobPayload}); err != nil {
			return err
		}
		<-done
		return nil
	}
}

func (a *awaited) run(_ context.Context, j job) error {
	if done, ok := a.jobs.LoadAndDelete(j.N); ok {
		close(done.(chan struct{}))
	}
	return nil
}

func riverSide(b *testing.B, url string, ownTx bool) versus.Side {
	pool, err := pgxpool.New(b.Context(), url+"&pool_max_conns=70")
	check(b, err)
	b.Cleanup(pool.Close)
	quiet := slog.New(slog.DiscardHandler)
	migrator, err := rivermigrate.New(riverpgxv5.New(pool), &rivermigrate.Config{Logger: quiet})
	check(b, err)
	_, err = migrator.Migrate(b.Context(), rivermigrate.DirectionUp, nil)
	check(b, err)

	var waiting awaited
	workers := river.NewWorkers()
	river.AddWorker(workers, river.WorkFunc(func(ctx context.Context, j *river.Job[job]) error { return waiting.run(ctx, j.Args) }))
	// At its default pace it looks for jobs ten times a second, and that wait would be all that is measured.
	client, err := river.NewClient(riverpgxv5.New(pool), &river.Config{
		Workers: workers, Logger: quiet, Queues: map[string]river.QueueConfig{river.QueueDefault: {MaxWorkers: 1000}},
		FetchCooldown: river.FetchCooldownMin, FetchPollInterval: 5 * river.FetchPollIntervalMin,
	})
	check(b, err)
	check(b, client.Start(context.Background()))
	b.Cleanup(func() { check(b, client.Stop(context.Background())) })

	return waiting.side(func(ctx context.Context, j job) error {
		if !ownTx {
			_, err := client.Insert(ctx, j, nil)
			return err
		}
		return pgx.BeginFunc(ctx, pool, func(tx pgx.Tx) error {
			_, err := client.InsertTx(ctx, tx, j, nil)
			return err
		})
	})
}
