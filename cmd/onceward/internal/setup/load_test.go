package setup

import (
	"errors"
	"fmt"
	"io"
	"log/slog"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/spf13/pflag"
	"golang.org/x/text/encoding/unicode"
)

// sourceOf writes text to p.yaml, in a folder that becomes the current one.
func sourceOf(t *testing.T, text string, args ...string) *Source {
	t.Helper()
	t.Chdir(t.TempDir())
	source, set := &Source{File: "p.yaml"}, pflag.NewFlagSet("", pflag.ContinueOnError)
	source.Register(set)
	if err := errors.Join(os.WriteFile(source.File, []byte(text), 0o600), set.Parse(args)); err != nil {
		t.Fatal(err)
	}
	return source
}

func loaded(t *testing.T, text string, args ...string) *Proxy {
	t.Helper()
	p, err := sourceOf(t, text, args...).load()
	if err != nil {
		t.Fatal(err)
	}
	return p
}

func assembled(t *testing.T, text string) *generation {
	t.Helper()
	gen, _, err := try(loaded(t, text), slog.New(slog.DiscardHandler))
	if err != nil {
		t.Fatal(err)
	}
	return gen
}

const up = "upstream: http://127.0.0.1:1\n"

const sample = `routes: # before what they inherit
  - path: /a
    ttl: 3h
    methods: &put [PUT]
    skip: []
  - path: /b
    methods: POST,DELETE
    name: "b"
  - {path: /c, methods: *put}
ttl: 1h
wait: 1s
skip: /health
` + up

func describe(p *Proxy) (lines []string) {
	for _, r := range p.routesInForce() {
		lines = append(lines, fmt.Sprint(r.label(), " ", r.name, " ", r.keyed.ttl, r.keyed.wait, r.methods, r.skip))
	}
	return lines
}

func TestARouteBeatsFlagsWhichBeatTheTopOfTheFile(t *testing.T) {
	got := describe(loaded(t, sample, "--ttl", "2h", "--methods", "PATCH"))
	want := []string{
		"/ http 2h0m0s 1s [PATCH] [/health]", "/a http 3h0m0s 1s [PUT] []",
		"/b b 2h0m0s 1s [POST DELETE] [/health]", "/c http 2h0m0s 1s [PUT] [/health]",
	}
	if !slices.Equal(got, want) {
		t.Errorf("got %q", got)
	}
}

func TestARouteBeatsWhatItInheritsInOtherWords(t *testing.T) {
	p := loaded(t, up+`routes:
  - {path: /a, header: X-Key, scope: "cookie:own"}
  - {path: /b, scope-cookie: own}
  - {path: /c}
`, "--key-from", "json:id", "--scope-header", "Top")
	var got []string
	for _, r := range p.Routes {
		parts, err := r.scopeParts()
		got = append(got, fmt.Sprint(r.keyFrom, parts, err))
	}
	want := []string{"[] [cookie:own] <nil>", "[json:id] [cookie:own] <nil>", "[json:id] [header:Top] <nil>"}
	if !slices.Equal(got, want) {
		t.Errorf("got %q", got)
	}
}

func TestAFileSavedOnWindowsReadsTheSame(t *testing.T) {
	crlf := strings.ReplaceAll(sample, "\n", "\r\n")
	wide, _ := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(crlf)
	for _, text := range []string{crlf, "\ufeff" + crlf, wide} {
		if got := describe(loaded(t, text)); !slices.Equal(got, describe(loaded(t, sample))) {
			t.Errorf("got %q", got)
		}
	}
}

func TestEveryFlagIsAKeyThatTakesItsDefault(t *testing.T) {
	var text strings.Builder
	defaults := newProxy().flags
	defaults.VisitAll(func(flag *pflag.Flag) {
		if _, isList := flag.Value.(pflag.SliceValue); isList {
			fmt.Fprintf(&text, "%s: %s\n", flag.Name, flag.DefValue)
		} else {
			fmt.Fprintf(&text, "%s: %q\n", flag.Name, flag.DefValue)
		}
	})
	p := loaded(t, text.String())
	defaults.VisitAll(func(flag *pflag.Flag) {
		if got := p.flags.Lookup(flag.Name).Value.String(); got != flag.DefValue || !p.Top.given(flag.Name) {
			t.Errorf("%s is %s, want %s", flag.Name, got, flag.DefValue)
		}
	})
}

func TestAMistakeIsNamedWithItsLine(t *testing.T) {
	const route = up + "routes:\n- path: /a\n  "
	for _, c := range [][2]string{
		{"# nothing\n", "p.yaml: the file has no settings"},
		{"hush\n", "p.yaml:1: want settings"},
		{"hush/hush=: x\n", "p.yaml:1: want the name of a setting"},
		{up + "ttl: 1h\n\twait: 1s\n", "p.yaml: not valid YAML: line "},
		{up + "---\nttl: 1h\n", "p.yaml:2: a second document"},
		{up + "require_key: true\n", "p.yaml:2: require_key is not a setting; the nearest is require-key"},
		{up + "config: other.yaml\n", "p.yaml:2: config is not a setting"},
		{up + "ttl: 1h\nttl: 2h\n", "p.yaml:3: ttl is set twice: it is also on line 2"},
		{up + "ttl: 5\n", "p.yaml:2: ttl: want a duration"},
		{up + "ttl: [1h]\n", "p.yaml:2: ttl: want one value"},
		{up + "skip:\n", "p.yaml:2: skip has no value"},
		{up + "skip: [a: hush]\n", "p.yaml:2: skip: want a value, and not a mapping"},
		{up + "name: !env hush\n", "p.yaml:2: name: tags are not supported"},
		{up + "require-key: hush\n", "p.yaml:2: require-key: want true or false"},
		{up + "fingerprint-format: hush\n", "p.yaml:2: fingerprint-format: want a whole number"},
		{up + "path: /a\n", "p.yaml:2: path belongs in a route"},
		{up + "lease: 1ms\n", "p.yaml:2: the lease is 1ms"},
		{up + "listen: redis://ann:hush@db/0\n", "p.yaml:2: --listen"},
		{up + "store: nosuch://ann:hush@db/0\n", "p.yaml:2: --store"},
		{up + "store: postgres://ann:hush/@db/0\n", "p.yaml:2: --store"},
		{up + "encryption-key-file: hush\n", "p.yaml:2: --encryption-key-file: no such file"},
		{up + "admin: 127.0.0.1:0\nadmin-token-file: hush\n", "p.yaml:3: --admin-token-file: no such file"},
		{up + "tls-cert: p.yaml\ntls-key: hush\n", "p.yaml:3: --tls-key: no such file"},
		{up + "store: 'memory:'\ndefer: /a\n", "p.yaml:3: --defer keeps requests in the store"},
		{up + "inbox: true\n", "p.yaml:2: --inbox keeps the deliveries of webhooks"},
		{up + "inbox: true\nwebhook: /a=json:id\nstore: 'memory:'\n", "p.yaml:2: --inbox keeps deliveries in the store"},
		{up + "inbox: true\nwebhook: /a=json:id\ninbox-for: 800h\n", "p.yaml:4: --inbox-for, which is 800h"},
		{up + "inbox: true\nwebhook: /a=json:id\nfail-open: true\n", "p.yaml:4: --inbox cannot go with --fail-open"},
		{up + "inbox: true\nwebhook: /a=json:id\nwebhook-replay-body: true\n", "p.yaml:4: --inbox cannot go with --webhook-replay-body"},
		{up + "routes: /a\n", "p.yaml:2: routes: want a list"},
		{up + "routes:\n- /a\n", "p.yaml:3: want a route"},
		{up + "routes:\n- ttl: 1h\n", "p.yaml:3: a route needs a path"},
		{up + "routes:\n- path: /a/*\n", "p.yaml:3: path: want the start of a path"},
		{"routes:\n- path: /a\n", "p.yaml:2: --upstream is required"},
		{route + "host: api:80\n", "p.yaml:4: host: want one host's name"},
		{route + "<<: {ttl: 1h}\n", "p.yaml:4: << is not supported"},
		{route + "store: redis://ann:hush@db/0\n", "p.yaml:4: store is for the whole proxy"},
		{route + "upstream: http://ann:hush@api\n", "p.yaml:4: the upstream URL cannot hold credentials"},
		{route + "upstream-ca: hush\n", "p.yaml:4: --upstream-ca: no such file"},
		{route + "methods: GET\n", "p.yaml:4: GET cannot be guarded"},
		{route + "max-response: 1GiB\n", "p.yaml:4: the response limit"},
		{route + "key-from: json:a json:b\n", `p.yaml:4: --key-from "json:a json:b": separate the parts`},
		{route + "key-from: 'json: id'\n", `p.yaml:4: --key-from "json: id": write no space`},
		{route + "key-from: json:$.id\n", `p.yaml:4: --key-from "json:$.id": name a JSON field with dots`},
		{route + "key-from: json:items[0].id\n", `p.yaml:4: --key-from "json:items[0].id": name a JSON field with dots`},
		{route + "scope: header:host\n", "p.yaml:4: the host cannot be a part of a scope"},
		{route + "cors-origin: nowhere\n", "p.yaml:4: "},
		{route + "defer: /b\n", `p.yaml:4: defer: "/b" is outside the route`},
		{route + "ttl: 1h\n- path: /a/\n", "p.yaml:5: two routes have the path /a: the other is at p.yaml:3"},
		{up + "skip: [" + strings.Repeat("/a,", maxItems+1) + "]\n", "p.yaml:2: skip: a list can have 1000 items"},
		{up + "name: &a /" + strings.Repeat("a", 1<<19) + "\nskip: [" + strings.Repeat("*a,", 9) + "]\n", "p.yaml:3: with their aliases"},
		{up + "skip: &a [*a]\n", "p.yaml:2: skip: want one value"},
		{up + strings.Repeat("#", maxFile), "p.yaml: the file is larger than 1 MiB"},
	} {
		err := Check(t.Context(), sourceOf(t, c[0]), io.Discard)
		if _, ok := errors.AsType[*Mistake](err); !ok || !strings.HasPrefix(err.Error(), c[1]) || strings.Contains(err.Error(), "hush") {
			t.Errorf("%.80q: got %v, want %s", c[0], err, c[1])
		}
	}
}

func TestAKeyThatAFlagOverrulesIsStillChecked(t *testing.T) {
	if _, err := sourceOf(t, "ttl: soon\n", "--ttl", "1h").load(); err == nil {
		t.Error("it was accepted")
	}
}

func TestAReloadKeepsWhatNeedsARestart(t *testing.T) {
	running := loaded(t, up+"lease: 9s\ntls-cert: a\ntls-key: a\nclient-ca: a\n")
	p := loaded(t, up+"lease: 8s\nttl: 1h\ntls-cert: b\ntls-key: a\n")
	waiting := p.keepProcessOf(running)
	if !slices.Equal(waiting, []string{"client-ca", "lease"}) ||
		p.lease != 9*time.Second || p.clientCA != "a" || p.tlsCert != "b" || p.Top.keyed.ttl != time.Hour {
		t.Errorf("%q wait, and in force are %+v", waiting, p.Process)
	}
}

func FuzzAFileIsReadOrItsMistakeIsPlaced(f *testing.F) {
	for _, text := range []string{sample, "", "---", "routes: &a [*a]", "? [a]\n: b", "routes: [&a {path: /a}, *a]"} {
		f.Add([]byte(text))
	}
	f.Fuzz(func(t *testing.T, text []byte) {
		p := newProxy()
		p.Top.origins = origins{}
		if err := p.fill(&file{path: "p.yaml"}, text); err != nil && !strings.HasPrefix(err.Error(), "p.yaml:") {
			t.Error(err)
		}
	})
}
