package bench

import (
	"context"
	"flag"
	"io"
	"io/fs"
	"net/http"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"sync/atomic"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"
)

var soak = flag.Duration("soak", 0, "how long TestSoak runs; it is skipped without this")

// TestSoak loads a proxy whose keys expire after 10 s, and checks that what it holds
// levels off. Of 1,000 requests a second, a tenth are retries and a tenth are deferred.
func TestSoak(t *testing.T) {
	if *soak == 0 {
		t.Skip("it takes long: go test -run Soak -v -timeout 20m -soak 10m")
	}
	const connections, pace, samples = 32, 32 * time.Millisecond, 30
	store, journal := t.TempDir(), t.TempDir()
	addrs := startProxy(t, startUpstream(t), "--ttl=10s", "--admin=127.0.0.1:0",
		"--store=sqlite:"+filepath.Join(store, "keys.db"), "--journal="+journal, "--defer=/")

	ctx, stop := context.WithCancel(t.Context())
	defer stop()
	var sent atomic.Uint64
	var load errgroup.Group
	for range connections {
		c := dial(t, addrs[0])
		load.Go(func() (err error) {
			for ticks := time.Tick(pace); err == nil && ctx.Err() == nil; <-ticks {
				switch n := sent.Add(1); n % 10 {
				case 0:
					err = c.order(uuidOf(n), "Prefer: respond-async\r\n")
				case 9:
					err = c.order(uuidOf(n-1), "")
				default:
					err = c.order(uuidOf(n), "")
				}
			}
			return err
		})
	}

	series := map[string][]float64{}
	for range samples {
		time.Sleep(*soak / samples)
		for name, value := range scrape(t, addrs[1], "process_resident_memory_bytes|go_goroutines|process_open_fds") {
			series[name] = append(series[name], value)
		}
		series["database_bytes"] = append(series["database_bytes"], folderSize(t, store))
	}
	stop()
	check(t, load.Wait())

	t.Logf("%d requests; the journal ends at %.0f bytes", sent.Load(), folderSize(t, journal))
	for name, values := range series {
		var thirds []float64
		for third := range slices.Chunk(values, samples/3) {
			thirds = append(thirds, slices.Sorted(slices.Values(third))[len(third)/2])
		}
		t.Logf("%s, the median of each third: %.0f", name, thirds)
		if thirds[2] > 1.15*thirds[1]+20 {
			t.Errorf("%s still grows", name)
		}
	}
	if len(series) != 4 {
		t.Errorf("only %d figures could be read", len(series))
	}
}

func scrape(t *testing.T, addr, names string) map[string]float64 {
	res, err := http.Get("http://" + addr + "/metrics")
	check(t, err)
	defer res.Body.Close()
	text, err := io.ReadAll(res.Body)
	check(t, err)
	values := map[string]float64{}
	for _, m := range regexp.MustCompile(`(?m)^(`+names+`) (\S+)$`).FindAllStringSubmatch(string(text), -1) {
		values[m[1]], err = strconv.ParseFloat(m[2], 64)
		check(t, err)
	}
	return values
}

func folderSize(t *testing.T, dir string) (bytes float64) {
	check(t, filepath.Walk(dir, func(_ string, info fs.FileInfo, err error) error {
		if err == nil && !info.IsDir() {
			bytes += float64(info.Size())
		}
		return nil // a file may go meanwhile
	}))
	return bytes
}
