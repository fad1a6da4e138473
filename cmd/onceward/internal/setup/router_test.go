package setup

import (
	"fmt"
	"strings"
	"testing"
)

func TestTheLongestPathWinsAndThenTheHost(t *testing.T) {
	gen := assembled(t, up+`routes:
- path: /pay
- path: /pay/cards/
- {path: /pay, host: EU.example.com}
- {path: /, host: "::1"}
`)
	for _, c := range [][3]string{
		{"any", "/pay", "/pay"}, {"any", "/pay/", "/pay"}, {"any", "/payments", "/"}, {"any", "", "/"},
		{"any", "/pay/cards/7", "/pay/cards"}, {"any", "/pay/cardsx", "/pay"}, {"any", "/pay/cardsx/7", "/pay"},
		{"any", "//x/../pay/./cards", "/pay/cards"}, {"any", "/pay/..", "/"}, {"any", "/pay" + strings.Repeat("/a", 30_000), "/pay"},
		{"eu.Example.com.:443", "/pay/7", "eu.example.com/pay"}, {"eu.example.com", "/pay/cards", "/pay/cards"},
		{"eu.example.com", "/x", "/"}, {"[::1]:80", "/x", "::1/"}, {"[::1]", "/pay", "/pay"},
	} {
		if got := gen.router.find(c[0], c[1]).route.label(); got != c[2] {
			t.Errorf("%s %.40s took %s, want %s", c[0], c[1], got, c[2])
		}
	}
}

func BenchmarkFindAmong100Routes(b *testing.B) {
	t := router{routes: map[match]*assembly{}}
	for i := range 100 {
		t.add(&assembly{route: &Route{match: match{path: fmt.Sprint("/v1/service", i)}}})
	}
	for b.Loop() {
		t.find("api", "/v1/service73/orders/7")
	}
}
