// Report runs every comparison, and writes the table and the chart of
// docs/performance.md. Run it from bench/, on a quiet machine: go run ./report
//
// Given a pattern of benchmarks, it runs only those, and keeps the other rows.
// With -from FILE, it runs none, and reads what earlier runs have printed.
package main

import (
	"bytes"
	"cmp"
	"flag"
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
	from := flag.String("from", "", "a `file` with the output of earlier runs, to read in place of a new one")
	flag.Parse()
	output, err := measure(*from, cmp.Or(flag.Arg(0), "."))
	if err != nil {
		log.Fatal(err)
	}
	if err := write(parse(string(output))); err != nil {
		log.Fatal(err)
	}
}

func measure(saved, pattern string) ([]byte, error) {
	if saved != "" {
		return os.ReadFile(saved)
	}
	if strings.Contains(pattern, "/") {
		return nil, fmt.Errorf("the pattern %q has a slash, but can name only whole benchmarks", pattern)
	}
	var names, output bytes.Buffer
	if err := goTest(&names, "-list="+pattern); err != nil {
		return nil, err
	}
	// Each has a process of its own, so that none pays for what another left on the heap.
	for _, name := range benchmarkName.FindAllString(names.String(), -1) {
		err := goTest(io.MultiWriter(os.Stdout, &output), "-bench=^"+name+"$", "-benchtime=4x", fmt.Sprint("-count=", repeats))
		if err != nil {
			return nil, fmt.Errorf("%s: %w", name, err)
		}
	}
	return output.Bytes(), nil
}

var benchmarkName = regexp.MustCompile(`(?m)^Benchmark\w+$`)

func goTest(output io.Writer, flags ...string) error {
	cmd := exec.Command("go", append([]string{"test", "-run=^$", "-timeout=1h"}, flags...)...)
	cmd.Stdout, cmd.Stderr = output, os.Stderr
	return cmd.Run()
}

// results holds each run's value, by benchmark and unit.
type results struct {
	cpu    string
	values map[[2]string][]float64
	// kept is the table as it stands, which has the rows of the benchmarks that were not run.
	kept string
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

// inMedianRun returns a unit's value in the run that had the median of another, so that
// the figures of one row agree with each other.
func (r results) inMedianRun(benchmark, unit, of string) float64 {
	_, median, _ := r.spread(benchmark, of)
	run := slices.Index(r.values[[2]string{benchmark, of}], median)
	return r.values[[2]string{benchmark, unit}][run]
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

// row returns the row that starts with these cells: made by rest if its benchmark ran, and otherwise the kept one.
func (r results) row(benchmark, start string, rest func() string) string {
	for key := range r.values {
		if key[0] == benchmark {
			return "| " + start + " | " + rest() + " |\n"
		}
	}
	for line := range strings.Lines(r.kept) {
		if strings.HasPrefix(line, "| "+start+" | ") {
			return line
		}
	}
	log.Fatalf("the benchmark %s did not run, and has no row to keep", benchmark)
	return ""
}

func (r results) compare(c comparison) string {
	return r.row(c.benchmark, c.what+" | "+c.peer, func() string {
		low, ratio, high := r.spread(c.benchmark, c.prefix+"ratio")
		aim := ""
		if c.aim > 0 {
			aim = round(c.aim)
			if ratio < c.aim {
				aim += ", missed"
			}
		}
		rate := func(unit string) string { return round(r.inMedianRun(c.benchmark, c.prefix+unit, c.prefix+"ratio")) }
		return fmt.Sprintf("%s | %s | **%s** | %s to %s | %s", rate("ours/s"), rate("peer/s"), round(ratio), round(low), round(high), aim)
	})
}

// ratio returns the one that the table shows.
func (r results) ratio(c comparison) float64 {
	ratio, err := strconv.ParseFloat(strings.Split(r.compare(c), "**")[1], 64)
	if err != nil {
		log.Fatal(err)
	}
	return ratio
}

func table(r results) string {
	var b strings.Builder
	fmt.Fprintf(&b, "Measured on %d cores of %s, %s/%s, %s.\n\n", runtime.NumCPU(), r.cpu, runtime.GOOS, runtime.GOARCH, runtime.Version())
	b.WriteString("| what | beside | ours, /s | peer, /s | ratio | range | aim |\n| --- | --- | --: | --: | --: | --: | --- |\n")
	for _, c := range comparisons {
		b.WriteString(r.compare(c))
	}
	b.WriteString("\n| memory and delay | |\n| --- | --- |\n")
	for _, f := range figures {
		b.WriteString(r.row(f.benchmark, f.what, func() string {
			var values []any
			for _, unit := range f.units {
				of := unit
				if last := f.units[len(f.units)-1]; strings.HasSuffix(last, "ratio") {
					of = last
				}
				values = append(values, r.inMedianRun(f.benchmark, unit, of))
			}
			return fmt.Sprintf(f.format, values...)
		}))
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
	kept, after, found := strings.Cut(rest, closing)
	r.kept = kept
	if !found {
		return fmt.Errorf("%s has lost the comments that mark its table", page)
	}
	if err := os.WriteFile(page, []byte(before+opening+table(r)+closing+after), 0o644); err != nil {
		return err
	}
	return os.WriteFile(picture, []byte(chart(r)), 0o644)
}
