// Package directive parses the comment that marks a method as idempotent.
package directive

import (
	"errors"
	"fmt"
	"go/token"
	"regexp"
	"strings"
	"time"

	"github.com/onceward/onceward"
	"github.com/onceward/onceward/internal/duration"
)

// Prefix begins every directive.
const Prefix = "//onceward:idempotent"

// A Directive holds a method's settings. One that is zero was not given.
type Directive struct {
	Name             string
	Include, Exclude []string
	Hash             string // in lower case
	TTL              *time.Duration
	Note             []string
	Doubt            string // "hold" or "rerun"
	Reconcile        string // the name of a method or a function
}

var attempt = regexp.MustCompile(`(?i)^(//onceward:|//\S+:idempotent\b|(//|/\*)[\s*]*@?onceward[\s:.]*:\s*idem|//\s*onceward[ .]idempotent\s*($|\w+=))`)

// Meant reports whether a comment is a directive, or a near miss that would
// otherwise leave its method unguarded in silence.
func Meant(comment string) bool { return attempt.MatchString(comment) }

// Parse returns the valid settings in a comment, and an error for each mistake.
func Parse(comment string) (d Directive, mistakes []error) {
	words := strings.Fields(comment)
	if len(words) == 0 || words[0] != Prefix {
		return d, []error{fmt.Errorf("a directive must begin with exactly %q", Prefix)}
	}
	seen := map[string]bool{}
	for _, word := range words[1:] {
		setting, value, _ := strings.Cut(word, "=")
		var err error
		switch {
		case setting == "" || value == "":
			err = fmt.Errorf("%q is not setting=value; write no spaces around = or after a comma", word)
		case seen[setting]:
			err = fmt.Errorf("setting %q is repeated", setting)
		default:
			seen[setting] = true
			err = d.set(setting, value)
		}
		if err != nil {
			mistakes = append(mistakes, err)
		}
	}
	if seen["include"] && seen["exclude"] {
		mistakes = append(mistakes, errors.New("include and exclude cannot be used together"))
	}
	if seen["doubt"] && seen["reconcile"] {
		mistakes = append(mistakes, errors.New("doubt and reconcile cannot be used together"))
	}
	return d, mistakes
}

func (d *Directive) set(setting, value string) (err error) {
	switch setting {
	case "include":
		d.Include, err = paths(value)
	case "exclude":
		d.Exclude, err = paths(value)
	case "hash":
		if _, err = onceward.HasherNamed(value); err == nil {
			d.Hash = strings.ToLower(value)
		}
	case "ttl":
		d.TTL, err = ttl(value)
	case "name":
		if strings.ContainsAny(value, "\"'`") {
			return errors.New("write the name without quotes")
		}
		d.Name = value
	case "note":
		d.Note, err = paths(value)
	case "doubt":
		policy := strings.ToLower(value)
		if policy != "hold" && policy != "rerun" {
			return fmt.Errorf("doubt %q is not hold or rerun; to ask a method or a function, write reconcile=NAME", value)
		}
		d.Doubt = policy
	case "reconcile":
		if !token.IsIdentifier(value) {
			return fmt.Errorf("reconcile %q is not the bare name of a method of this type, or of a function of this package", value)
		}
		d.Reconcile = value
	default:
		err = fmt.Errorf("unknown setting %q; valid: doubt, exclude, hash, include, name, note, reconcile, ttl", setting)
	}
	return err
}

func paths(list string) ([]string, error) {
	all := strings.Split(list, ",")
	for _, path := range all {
		for name := range strings.SplitSeq(path, ".") {
			if !token.IsIdentifier(name) {
				return nil, fmt.Errorf("%q is not a list of parameters or fields, such as user.ID,subject", list)
			}
		}
	}
	return all, nil
}

func ttl(value string) (*time.Duration, error) {
	text := value
	if strings.Trim(text, "0123456789") == "" {
		text += "s"
	}
	d, err := duration.Parse(text)
	// A fraction of a nanosecond rounds to zero, which would mean for ever.
	if err != nil || d < 0 || d == 0 && strings.ContainsAny(text, "123456789") {
		return nil, fmt.Errorf("ttl %q is not whole seconds or a duration such as 1h30m or 7d, from 0 (for ever) to 292 years", value)
	}
	return &d, nil
}
