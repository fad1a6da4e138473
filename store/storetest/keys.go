package storetest

import (
	"strings"

	"github.com/onceward/onceward"
)

// odd holds strings that a collation, a pattern, a separator, a hash tag or a
// text encoding would confuse with one another.
var odd = []string{
	"Foo", "foo", "a", "a ", " a", "ab", "b", "1", "01", "1.0",
	"%", "a%", "_", "a_", "*", "a*", "?", "[a]", "[", `\`, `a\`, `\%`, "'", `"`, "{x}", "{x}a", "{}", "x",
	"\x00", "a\x00", "a\x00b", "\n", "\xff", "\xff\xff", "\xfe", "a\xff", "a\xffb", "\xc3", "\ufffd",
	"e", "\u00e9", "e\u0301", "\U0001f600", "\U0001f601",
}

func checkOdd(p *probe) {
	var recs []record
	add := func(nameEnd, key string) {
		recs = append(recs, revise(record{Name: p.name + nameEnd, Key: key, Unfinished: len(recs)%3 == 0}))
	}
	for _, s := range odd {
		add("", s)
		add(s, "k")
	}
	for _, separator := range []string{"", ":", "/", "|", "\x00", "}"} {
		add("-a"+separator+"b", "c")
		add("-a", "b"+separator+"c")
	}
	p.wantDistinct(recs)

	p.each(len(odd), func(i int) {
		p.wantList(onceward.Query{Name: p.name, KeyPrefix: odd[i]}, recs...)
		p.wantList(onceward.Query{Name: p.name + odd[i]}, recs...)
	})
	for _, q := range []onceward.Query{{Name: p.name}, {Name: p.name + "-a", KeyPrefix: "b:"}, {KeyPrefix: "a\xff"}, {Unfinished: true}} {
		p.wantList(q, recs...)
	}
	p.each(len(recs), func(i int) { p.wantDelete("of "+describe(recs[i]), recs[i], recs[i].Version, true) })
}

func checkLongest(p *probe) {
	name := p.name + strings.Repeat("\xfe", onceward.MaxName-len(p.name)-1)
	key := strings.Repeat("\xff", onceward.MaxKey-1)
	recs := []record{
		revise(record{Name: name + "a", Key: key + "a"}),
		revise(record{Name: name + "a", Key: key + "b"}),
		revise(record{Name: name + "b", Key: key + "a"}),
		revise(record{Name: name, Key: key}),
	}
	p.wantDistinct(recs)
	p.wantList(onceward.Query{Name: name + "a"}, recs...)
	p.wantList(onceward.Query{Name: name + "a", KeyPrefix: key + "a"}, recs...)
	p.wantList(onceward.Query{KeyPrefix: key}, recs...)
}

// wantDistinct writes the records, and checks that none stands in another's way.
func (p *probe) wantDistinct(recs []record) {
	p.each(len(recs), func(i int) { p.write(0, recs[i]) })
	p.each(len(recs), func(i int) { p.want("Get", p.get(recs[i]), recs[i]) })
}

// each calls fn for 0 to n-1, several at a time so that a store can batch them.
func (p *probe) each(n int, fn func(i int)) {
	const workers = 32
	p.together(workers, func(first int) {
		for i := first; i < n; i += workers {
			fn(i)
		}
	})
}
