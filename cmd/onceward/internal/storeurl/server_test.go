package storeurl

import (
	"errors"
	"net/url"
	"reflect"
	"strings"
	"testing"
)

func TestURLIsTakenApart(t *testing.T) {
	for raw, want := range map[string]server{
		"mysql://ann:a@b:c d%2F+@db:3306/shop":           {"mysql", "ann", "a@b:c d/+", "db:3306", "shop", url.Values{}},
		"POSTGRES://a:1,[::1]:2/my%20shop?password=%26+": {"postgres", "", "&+", "a:1,[::1]:2", "my shop", url.Values{}},
		"postgres:///shop?password=x&host=/run/pg":       {"postgres", "", "x", "", "shop", url.Values{"host": {"/run/pg"}}},
	} {
		if got, err := parseServer(raw); err != nil || !reflect.DeepEqual(got, want) {
			t.Errorf("%s gave %+v, %v", raw, got, err)
		}
	}
}

// Whatever a password holds, written as it is, none of it is taken for anything else.
func FuzzPasswordStaysApart(f *testing.F) {
	for _, seed := range []string{"plain", "1/x", "1?x=y", "1#x", "a@b", "a@b/c", "%", "a\nb"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, password string) {
		s, err := parseServer("postgres://ann:" + password + "@db/shop")
		if err == nil && s.withoutPassword() != "postgres://ann@db/shop" {
			t.Errorf("the driver would get %s", s.withoutPassword())
		}
		if err != nil && !strings.Contains(err.Error(), errMalformed.Error()) {
			t.Errorf("got %v", err)
		}
	})
}

func TestSlipsAreRefusedUnquoted(t *testing.T) {
	t.Chdir(t.TempDir())
	for _, slip := range []string{
		"sqlite:a.db\r", "sqlite:a.db ", "sqlite: a.db", "sqlite:a.db?_busy_timeout=5", "sqlite::memory:",
		"redis://127.0.0.1:0/0&master_name=m&password=SECRET", "redis://127.0.0.1:0?master_name=m&Password=a&SECRET",
		"redis://127.0.0.1:0?prefix=a&prefix=b", "redis://127.0.0.1:0/0?db=3", "redis://127.0.0.1:0?prefix=a?password=SECRET",
		"postgres://u@127.0.0.1:0/db&password=SECRET", "postgres://127.0.0.1:0/db?user=u;password=SECRET",
		"postgres://u%3ASECRET@127.0.0.1:0/db", "postgres://127.0.0.1:0/db?table=a&table=b", "mysql://127.0.0.1:0/db?timeout=1s;password=SECRET",
	} {
		if _, err := Open(t.Context(), slip, true, nil); !errors.Is(err, ErrInvalid) || strings.Contains(err.Error(), "SECRET") {
			t.Errorf("%q gave %v", slip, err)
		}
	}
}
