package main

import (
	"fmt"
	"html"
	"math"
	"strings"
)

// chart draws each ratio as a bar from 1, on a logarithmic scale, as SVG.
func chart(r results) string {
	const width, top, row, one, decade = 860, 52, 22, 530, 140
	x := func(ratio float64) float64 { return one + decade*math.Log10(min(max(ratio, 0.1), 120)) }
	bottom := top + row*len(comparisons)

	var b strings.Builder
	line := func(format string, args ...any) { fmt.Fprintf(&b, format+"\n", args...) }
	line(`<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 %d %d" font-family="system-ui, sans-serif" font-size="12" fill="#171c26">`, width, bottom+14)
	line(`<title>Onceward's speed as a ratio to each peer's</title><rect width="100%%" height="100%%" fill="#fff"/>`)
	line(`<text x="%d" y="20" text-anchor="end" fill="#a35a00">the peer is faster</text>`, one-10)
	line(`<text x="%d" y="20" fill="#2458d6">Onceward is faster</text>`, one+10)
	for _, tick := range []float64{0.1, 1, 10, 100} {
		line(`<path d="M%.0f %dV%d" stroke="#d5d9e1"/>`, x(tick), top-4, bottom)
		line(`<text x="%.0f" y="%d" text-anchor="middle" fill="#5a6475">%g×</text>`, x(tick), top-10, tick)
	}
	for i, c := range comparisons {
		y, ratio := top+row*i, r.ratio(c)
		colour := "#2458d6"
		if ratio < 1 {
			colour = "#e9961d"
		}
		line(`<text x="16" y="%d">%s <tspan fill="#5a6475">beside %s</tspan></text>`, y+14, html.EscapeString(c.what), html.EscapeString(c.peer))
		line(`<rect x="%.1f" y="%d" width="%.1f" height="14" fill="%s"/>`, min(x(ratio), one), y+3, max(math.Abs(x(ratio)-one), 1), colour)
		line(`<text x="%.1f" y="%d">%s</text>`, max(x(ratio), one)+6, y+14, round(ratio))
	}
	line(`</svg>`)
	return b.String()
}
