package transactions_test

import (
	"bufio"
	"context"
	"database/sql"
	"fmt"
	"log"
	"math/rand/v2"
	"os"
	"os/exec"
	"sync"
	"testing"
	"time"

	"github.com/onceward/onceward"
	"github.com/onceward/onceward/store/sqlstore"
)

const accounts, transfers, kills = 8, 400, 12

func TestMain(m *testing.M) {
	if driver := os.Getenv("TELLER_DRIVER"); driver != "" {
		teller(database{driver, os.Getenv("TELLER_DSN")})
		return
	}
	os.Exit(m.Run())
}

func transfer(id int) (from, to, cents int) { return id % accounts, (id*3 + 1) % accounts, id + 1 }

// teller makes every transfer, retrying each until it is confirmed. It prints a
// line whenever it is inside one.
func teller(d database) {
	ctx, cancel := context.WithTimeout(context.Background(), 2*time.Minute)
	defer cancel()
	_, store, err := d.connect(ctx)
	if err != nil {
		log.Fatal(err)
	}
	g, err := onceward.New(store)
	if err != nil {
		log.Fatal(err)
	}
	var clerks sync.WaitGroup
	for clerk := range 4 {
		clerks.Go(func() {
			for id := clerk; id < transfers; {
				got, err := sqlstore.DoTx(ctx, g, "transfer", fmt.Sprint(id), func(ctx context.Context, tx *sql.Tx) (int, error) {
					fmt.Println(id)
					return id, move(ctx, tx, id)
				})
				switch {
				case ctx.Err() != nil, err == nil && got != id:
					log.Fatalf("transfer %d: %d, %v", id, got, err)
				case err == nil:
					id += 4
				}
			}
		})
	}
	clerks.Wait()
}

func move(ctx context.Context, tx *sql.Tx, id int) error {
	from, to, cents := transfer(id)
	if from > to { // rows are locked in one order
		from, to, cents = to, from, -cents
	}
	for _, statement := range []string{
		fmt.Sprintf("UPDATE accounts SET cents = cents - (%d) WHERE id = %d", cents, from),
		fmt.Sprintf("UPDATE accounts SET cents = cents + (%d) WHERE id = %d", cents, to),
		fmt.Sprintf("INSERT INTO ledger VALUES (%d)", id),
	} {
		if _, err := tx.ExecContext(ctx, statement); err != nil {
			return err
		}
	}
	return nil
}

// runTeller kills the teller soon after it has begun so many transfers, and
// reports whether it lived that long.
func runTeller(t *testing.T, d database, killAfter int, delay time.Duration) (killed bool) {
	cmd := exec.CommandContext(t.Context(), os.Args[0])
	cmd.Env, cmd.Stderr = append(os.Environ(), "TELLER_DRIVER="+d.driver, "TELLER_DSN="+d.dsn), os.Stderr
	out, err := cmd.StdoutPipe()
	if err == nil {
		err = cmd.Start()
	}
	if err != nil {
		t.Error(err)
		return false
	}
	for lines, begun := bufio.NewScanner(out), 1; lines.Scan(); begun++ {
		if begun == killAfter {
			time.Sleep(delay)
			killed = cmd.Process.Kill() == nil
		}
	}
	if err := cmd.Wait(); err != nil && !killed {
		t.Errorf("the teller failed: %v", err)
	}
	return killed
}

func TestEveryTransferIsAppliedOnceThroughKills(t *testing.T) {
	onEachDatabase(t, func(t *testing.T, d database) {
		db, g := d.open(t)
		run(t, db, "CREATE TABLE accounts (id INT PRIMARY KEY, cents INT)")
		run(t, db, "CREATE TABLE ledger (transfer INT)") // no constraint to lean on
		for id := range accounts {
			run(t, db, fmt.Sprintf("INSERT INTO accounts VALUES (%d, 0)", id))
		}

		var tellers sync.WaitGroup
		for seed := range uint64(2) {
			tellers.Go(func() {
				r := rand.New(rand.NewPCG(seed, 0))
				killed := 0
				for killed < kills/2 && runTeller(t, d, 1+r.IntN(10), time.Duration(r.IntN(3000))*time.Microsecond) {
					killed++
				}
				t.Logf("%d kills", killed)
				runTeller(t, d, 0, 0)
			})
		}
		tellers.Wait()

		var want [accounts]int
		for id := range transfers {
			from, to, cents := transfer(id)
			want[from] -= cents
			want[to] += cents
		}
		for id, cents := range want {
			if got := number(t, db, fmt.Sprint("SELECT cents FROM accounts WHERE id = ", id)); got != cents {
				t.Errorf("account %d has %d, want %d", id, got, cents)
			}
		}
		if all, distinct := number(t, db, "SELECT count(*) FROM ledger"), number(t, db, "SELECT count(DISTINCT transfer) FROM ledger"); all != transfers || distinct != transfers {
			t.Errorf("the ledger has %d lines for %d transfers, want %d", all, distinct, transfers)
		}
		for e, err := range g.List(t.Context(), onceward.Query{Unfinished: true}) {
			t.Errorf("left unfinished: %+v, %v", e, err)
		}
	})
}
