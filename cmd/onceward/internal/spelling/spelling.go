// Package spelling finds what a mistyped name was meant to be.
package spelling

import (
	"cmp"
	"slices"
	"strings"
)

// Nearest returns the known name that is most like name. It counts words that are missing at the end of name as one slip.
func Nearest(name string, known []string) string {
	distance := func(to string) int {
		if strings.HasPrefix(to, name+"_") || strings.HasPrefix(to, name+"-") {
			return 1
		}
		return editDistance(name, to)
	}
	return slices.MinFunc(known, func(a, b string) int { return cmp.Compare(distance(a), distance(b)) })
}

// editDistance is how many bytes must be added, dropped or replaced to make b of a.
func editDistance(a, b string) int {
	row := make([]int, len(b)+1) // row[j] is the distance from a[:i] to b[:j]
	for j := range row {
		row[j] = j
	}
	for i := range len(a) {
		diagonal := row[0]
		row[0]++
		for j := range len(b) {
			if a[i] != b[j] {
				diagonal++
			}
			diagonal, row[j+1] = row[j+1], min(diagonal, row[j]+1, row[j+1]+1)
		}
	}
	return row[len(b)]
}
