// Report runs every comparison, and writes the table and the chart of
// docs/performance.md. Run it from bench/, on a quiet machine: go run ./report
package main

import (
	"bytes"
	"fmt"
	"io"
	"log"
	"os"
	"os/exec"
	"regexp"
	"runtime"
	"slices"
	"strconv"
	"strings"
)

const (
	page, picture = "../docs/performance.md", "../docs/performance.svg"

	repeats = 3
)

func main() {
	var output bytes.Buffer
	cmd := exec.Command("go", "test", "-run=^$", "-bench=.", "-benchtime=4x", fmt.Sprint("-count=", repeats), "-timeout=1h", ".")
	cmd.Stdout, cmd.Stderr = io.MultiWriter(os.Stdout, &output), os.Stderr
	if err := cmd.Run(); err != nil {
		log.Fatal(err)
	}
	if err := write(parse(output.String())); err != nil {
		log.Fatal(err)
	}
}

// results holds each run's value, by benchmark and unit.
type results struct {
	cpu    string
	values map[[2]string][]float64
}

var resultLine = regexp.MustCompile(`(?m)^Benchmark(\S+?)(?:-\d+)?\s+\d+\s+(.*)$`)

func parse(output string) results {
	r := results{values: map[[2]string][]float64{}}
	_, r.cpu, _ = strings.Cut(output, "cpu: ")
	r.cpu, _, _ = strings.Cut(r.cpu, "\n")
	for _, m := range resultLine.FindAllStringSubmatch(output, -1) {
		for pair := range slices.Chunk(strings.Fields(m[2]), 2) {
			if value, err := strconv.ParseFloat(pair[0], 64); err == nil && len(pair) == 2 {
				key := [2]string{m[1], pair[1]}
				r.values[key] = append(r.values[key], value)
			}
		}
	}
	return r
}

// spread returns the least, the median and the greatest of a figure's runs.
func (r results) spread(benchmark, unit string) (low, median, high float64) {
	runs := slices.Sorted(slices.Values(r.values[[2]string{benchmark, unit}]))
	if len(runs) != repeats {
		log.Fatalf("the benchmark %s reported %s in %d of its %d runs", benchmark, unit, len(runs), repeats)
	}
	return runs[0], runs[len(runs)/2], runs[len(runs)-1]
}

func (r results) median(benchmark, unit string) float64 {
	_, median, _ := r.spread(benchmark, unit)
	return median
}

// round keeps two digits, which is all that the runs agree on.
func round(value float64) string {
	rounded, _ := strconv.ParseFloat(fmt.Sprintf("%.2g", value), 64) // it is a number
	text := strconv.FormatFloat(rounded, 'f', -1, 64)
	for i := len(text) - 3; i > 0 && rounded >= 1000; i -= 3 {
		text = text[:i] + "," + text[i:]
	}
	return text
}

func table(r results) string {
	var b strings.Builder
	fmt.Fprintf(&b, "Measured on %d cores of %s, %s/%s, %s.\n\n", runtime.NumCPU(), r.cpu, runtime.GOOS, runtime.GOARCH, runtime.Version())
	b.WriteString("| what | beside | ours, /s | peer, /s | ratio | range | aim |\n| --- | --- | --: | --: | --: | --: | --- |\n")
	for _, c := range comparisons {
		low, ratio, high := r.spread(c.benchmark, c.prefix+"ratio")
		aim := ""
		if c.aim > 0 {
			if aim = round(c.aim); ratio < c.aim {
				aim += ", missed"
			}
		}
		fmt.Fprintf(&b, "| %s | %s | %s | %s | **%s** | %s to %s | %s |\n", c.what, c.peer,
			round(r.median(c.benchmark, c.prefix+"ours/s")), round(r.median(c.benchmark, c.prefix+"peer/s")), round(ratio), round(low), round(high), aim)
	}
	b.WriteString("\n| memory | |\n| --- | --- |\n")
	fmt.Fprintf(&b, "| a million keys of `Wrap` on `memstore` | %.0f bytes of heap each; the map of values takes %.0f |\n",
		r.median("WrapHeap", "B/key"), r.median("WrapHeap", "map-B/key"))
	for _, events := range []float64{100_000, 1_000_000} {
		name := fmt.Sprintf("Backlog/events=%.0f", events)
		fmt.Fprintf(&b, "| reopening and draining %s pending 1 KiB events | %.0f MB at the peak, and %s µs an event |\n",
			round(events), r.median(name, "peak-MB"), round(r.median(name, "µs/event")))
	}
	return b.String()
}

func write(r results) error {
	const opening, closing = "<!-- bench/report writes from here -->\n", "<!-- to here -->"
	old, err := os.ReadFile(page)
	if err != nil {
		return err
	}
	before, rest, _ := strings.Cut(string(old), opening)
	_, after, found := strings.Cut(rest, closing)
	if !found {
		return fmt.Errorf("%s has lost the comments that mark its table", page)
	}
	if err := os.WriteFile(page, []byte(before+opening+table(r)+closing+after), 0o644); err != nil {
		return err
	}
	return os.WriteFile(picture, []byte(chart(r)), 0o644)
}
