package main

import (
	"encoding/xml"
	"strconv"
	"strings"
	"testing"
)

func TestTheChartPlacesEveryLabelInsideThePicture(t *testing.T) {
	r := results{values: map[[2]string][]float64{}}
	for i, c := range comparisons {
		ratio := []float64{0.01, 0.5, 1, 3, 500}[i%5]
		for _, unit := range []string{"ratio", "ours/s", "peer/s"} {
			r.values[[2]string{c.benchmark, c.prefix + unit}] = []float64{ratio, ratio, ratio}
		}
	}
	var svg struct {
		ViewBox string `xml:"viewBox,attr"`
		Labels  []struct {
			X    float64 `xml:"x,attr"`
			Text string  `xml:",chardata"`
		} `xml:"text"`
	}
	if err := xml.Unmarshal([]byte(chart(r)), &svg); err != nil {
		t.Fatal(err)
	}
	width, err := strconv.ParseFloat(strings.Fields(svg.ViewBox)[2], 64)
	if err != nil || len(svg.Labels) < 2*len(comparisons) {
		t.Fatalf("%d labels for %d comparisons, %v", len(svg.Labels), len(comparisons), err)
	}
	for _, label := range svg.Labels {
		if label.X <= 0 || label.X >= width {
			t.Errorf("%q is at %v, in a width of %v", label.Text, label.X, width)
		}
	}
}
