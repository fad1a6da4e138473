package setup

import (
	"bytes"
	"errors"
	"io"
	"slices"
	"strings"
	"unicode"

	"github.com/spf13/pflag"
	utf "golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/onceward/onceward/internal/prefix"
	"github.com/onceward/onceward/internal/signature"
	"github.com/onceward/onceward/oncehttp"
)

// senderSettings say who signs a route's deliveries.
type senderSettings struct {
	sender                senderValue
	secretFile, publicURL string
	signsAll              bool // the sender covers the whole route, whatever webhooks it lists
}

// A senderValue is a sender that was named, or described in the file. The zero value is none.
type senderValue struct {
	signature.Sender
	name string // if it was named
	id   string // if it was described: a SOURCE, as in --webhook
}

func (*senderValue) Type() string     { return "sender" }
func (v *senderValue) String() string { return v.name }

func (v *senderValue) Set(name string) error {
	if name == "" {
		*v = senderValue{}
		return nil
	}
	*v = senderValue{Sender: signature.Named(name), name: name}
	return v.Check()
}

// source says where the sender puts a delivery's id.
func (v *senderValue) source() oncehttp.Source {
	if source, described := parseSource(v.id); described {
		return source
	}
	return oncehttp.FromSender(v.name)
}

func (r *Route) hasSender() bool { return r.sender != senderValue{} }

func (r *Route) registerSender(f flags) {
	f.Var(&r.sender, "sender", "`NAME` of the sender whose signature each webhook must have: "+signature.Names)
	f.StringVar(&r.secretFile, "secret-file", "", "`FILE` with the sender's signing secrets, one on each line")
	f.StringVar(&r.publicURL, "public-url", "", "`URL` that Twilio calls, up to the path")
}

// parts returns the keys of a sender that is given as a mapping, as flags that change v.
func (v *senderValue) parts() flags {
	set := flags{pflag.NewFlagSet("", pflag.ContinueOnError)}
	set.StringVar(&v.Header, "header", "", "")
	set.StringVar(&v.Prefix, "prefix", "", "")
	set.StringVar(&v.Algorithm, "algorithm", "", "")
	set.StringVar(&v.Encoding, "encoding", "", "")
	set.StringVar(&v.Signed, "signed", "", "")
	set.StringVar(&v.TimestampHeader, "timestamp-header", "", "")
	set.duration(&v.Tolerance, "tolerance", 0, "")
	set.StringVar(&v.id, "id", "", "")
	return set
}

// describeSender reads a sender that is given as a mapping.
func (f *file) describeSender(v *senderValue, e entry) error {
	entries, err := f.entries(e.value, "a sender")
	if err != nil {
		return err
	}
	*v = senderValue{}
	set := v.parts()
	for _, part := range entries {
		flag := set.Lookup(part.name)
		if flag == nil {
			return f.unknown(part, set.FlagSet)
		}
		if _, err := f.set(flag, part); err != nil {
			return err
		}
	}
	if _, ok := parseSource(v.id); !ok {
		return f.errorf(e.key, "sender: want an id, such as header:X-Delivery-Id or json:id")
	}
	if name, ok := strings.CutPrefix(v.id, "header:"); ok && !strings.Contains(name, "+") {
		v.IDHeader = name
	}
	if err := v.Check(); err != nil {
		return f.errorf(e.key, "%v", err)
	}
	return nil
}

func (r *Route) assembleSender(a *assembly) error {
	sender := r.sender.Sender
	sender.PublicURL, sender.TrustForwarded = r.publicURL, r.trustForwarded
	switch {
	case !r.hasSender() && r.secretFile != "" && !a.settings.hasSenderFor(r):
		return mistake("secret-file", "--secret-file needs --sender, or no signature is checked")
	case !r.hasSender():
		return nil
	case r.secretFile == "":
		return mistake("sender", "--sender needs --secret-file: a file with the signing secret in it")
	}
	if err := sender.CheckURL(); err != nil {
		return mistake("public-url", "--public-url: %w", err)
	}
	text, err := readFile("secret-file", r.secretFile)
	if err != nil {
		return err
	}
	secrets, err := parseSecrets(text)
	if err == nil {
		a.verifier, err = signature.New(sender, secrets)
	}
	if err != nil {
		return mistake("secret-file", "--secret-file: %w", err)
	}
	return nil
}

// hasSenderFor reports whether r has only inherited a secret file, which some sender uses.
func (p *Proxy) hasSenderFor(r *Route) bool {
	return r.secretFile == p.Top.secretFile && slices.ContainsFunc(append(p.routesInForce(), &p.Top), func(other *Route) bool {
		return other.hasSender() && other.secretFile == r.secretFile
	})
}

// parseSecrets returns each line that is not blank. There are no comments, since a secret can hold any sign.
func parseSecrets(data []byte) ([]string, error) {
	text, err := io.ReadAll(transform.NewReader(bytes.NewReader(data), utf.BOMOverride(utf.UTF8.NewDecoder())))
	if err != nil {
		return nil, err
	}
	var secrets []string
	// A byte order mark ends up inside the file when a new secret is put above the old ones.
	for line := range strings.FieldsFuncSeq(string(text), func(r rune) bool { return r == '\n' || r == '\r' }) {
		line = strings.TrimSpace(strings.TrimPrefix(line, "\ufeff"))
		switch {
		case strings.ContainsFunc(line, func(r rune) bool { return unicode.IsControl(r) || r == unicode.ReplacementChar }):
			return nil, errors.New("it is not plain text; save it as UTF-8")
		case line != "":
			secrets = append(secrets, line)
		}
	}
	if len(secrets) == 0 {
		return nil, errors.New("it holds no secret")
	}
	return secrets, nil
}

// mustSignAll reports whether a sender covers the whole route, and not only its webhooks' prefixes.
func (r *Route) mustSignAll(top *Route, own func(setting string) bool) bool {
	covers := func(spec string) bool {
		path, _, _ := strings.Cut(spec, "=")
		return prefix.Covers(prefix.Clean(path), prefix.Clean(r.path))
	}
	switch {
	case len(top.webhooks) == 0 || own("sender"):
		return true
	case slices.ContainsFunc(r.webhooks, covers): // it is covered already, under that prefix's name and id
		return false
	default: // its own secret must be used, and its own prefixes must not undo the top level's check
		return own("secret-file") || slices.ContainsFunc(top.webhooks, covers)
	}
}

// hooks returns the route's webhooks, each as PREFIX=SOURCE, or as PREFIX where the sender knows the id.
// A sender covers the whole route, unless it is the top level's and there are prefixes for it to cover.
func (r *Route) hooks() []string {
	whole := prefix.Clean(r.path)
	isWhole := func(spec string) bool {
		path, _, _ := strings.Cut(spec, "=")
		return prefix.Clean(path) == whole
	}
	if !r.hasSender() || (!r.signsAll && len(r.webhooks) > 0) || slices.ContainsFunc(r.webhooks, isWhole) {
		return r.webhooks
	}
	return append(slices.Clip(r.webhooks), whole)
}
