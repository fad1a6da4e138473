// Oncegen writes idempotent decorators for the types of a package whose methods
// carry an onceward:idempotent directive. It is meant for go generate.
//
// Usage:
//
//	oncegen [-check] [directory]
package main

import (
	"cmp"
	"flag"
	"fmt"
	"os"

	"github.com/onceward/onceward/cmd/oncegen/internal/decorator"
)

func main() {
	check := flag.Bool("check", false, "write nothing, and fail unless "+decorator.FileName+" is current")
	flag.Usage = func() {
		fmt.Fprintln(os.Stderr, "usage: oncegen [-check] [directory]")
		flag.PrintDefaults()
	}
	flag.Parse()
	if flag.NArg() > 1 {
		flag.Usage()
		os.Exit(2)
	}
	run := decorator.Write
	if *check {
		run = decorator.Check
	}
	if err := run(cmp.Or(flag.Arg(0), ".")); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}
