package directive

import (
	"reflect"
	"strings"
	"testing"
	"time"
)

func TestSettingsAreRead(t *testing.T) {
	got, mistakes := Parse(Prefix + " include=user.ID,n\thash=toString ttl=60 note=user.To doubt=Rerun name=mail\r")
	want := Directive{Name: "mail", Include: []string{"user.ID", "n"}, Hash: "tostring", TTL: new(time.Minute), Note: []string{"user.To"}, Doubt: "rerun"}
	if mistakes != nil || !reflect.DeepEqual(got, want) {
		t.Errorf("got %+v, %v", got, mistakes)
	}
}

func TestBadSettingsAreRefused(t *testing.T) {
	for s := range strings.FieldsSeq(`ttl=-1 ttl=-1s ttl=1.5 ttl=1w ttl=0.1ns ttl=99999999999 ttl= ttl =1 include=a, exclude=a..b name="x"
		note=a, doubt=retry reconcile=s.find reconcile=find()`) {
		if _, mistakes := Parse(Prefix + " " + s); len(mistakes) != 1 {
			t.Errorf("%s: got %v, want one mistake", s, mistakes)
		}
	}
}

func TestATTLCanBeInDays(t *testing.T) {
	if got, mistakes := Parse(Prefix + " ttl=7d"); len(mistakes) > 0 || got.TTL.Hours() != 7*24 {
		t.Errorf("got %+v, %v", got, mistakes)
	}
}

func FuzzParse(f *testing.F) {
	f.Add(Prefix + " include=a.b,c hash=hashCode ttl=1h name=x")
	f.Add(Prefix + " exclude=a ttl=0 note=a.b,c doubt=hold")
	f.Add(Prefix + " reconcile=find")
	f.Fuzz(func(t *testing.T, comment string) {
		d, mistakes := Parse(comment)
		if mistakes != nil {
			return
		}
		if d.Include != nil && d.Exclude != nil || d.TTL != nil && *d.TTL < 0 {
			t.Fatalf("accepted %+v", d)
		}
		settings := map[string]string{"name": d.Name, "hash": d.Hash, "include": strings.Join(d.Include, ","), "exclude": strings.Join(d.Exclude, ",")}
		settings["note"], settings["doubt"], settings["reconcile"] = strings.Join(d.Note, ","), d.Doubt, d.Reconcile
		if d.TTL != nil {
			settings["ttl"] = d.TTL.String()
		}
		text := Prefix
		for setting, value := range settings {
			if value != "" {
				text += " " + setting + "=" + value
			}
		}
		if again, mistakes := Parse(text); mistakes != nil || !reflect.DeepEqual(d, again) {
			t.Fatalf("%+v came back as %+v, %v", d, again, mistakes)
		}
	})
}
