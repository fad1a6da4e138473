package transfer

import (
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"testing"
	"testing/iotest"

	"github.com/onceward/onceward"
)

func idsIn(t *testing.T, text string, spelling Spelling) (ids []string, err error) {
	for item, err := range ReadIDs(t.Context(), strings.NewReader(text), "orders", 0, spelling) {
		if err != nil {
			return ids, err
		}
		ids = append(ids, item.Key)
	}
	return ids, nil
}

func TestListsOfIDsAsPeopleSaveThem(t *testing.T) {
	for text, spelling := range map[string]Spelling{
		"a b\né\n":                                    Plain,
		"\ufeffa b\r\n\r\n  \r\n\ufeffé":              Plain,
		"\xff\xfea\x00 \x00b\x00\r\x00\n\x00\xe9\x00": Plain,
		"\"a b\"\r\n é  \r\n\"\"\r\n":                 CSV,
	} {
		if got, err := idsIn(t, text, spelling); err != nil || !slices.Equal(got, []string{"a b", "é"}) {
			t.Errorf("%q gave %q, %v", text, got, err)
		}
	}
	if got, err := idsIn(t, "\"a\",b \r\n", Verbatim); err != nil || !slices.Equal(got, []string{`"a",b `}) {
		t.Errorf("got %q, %v", got, err)
	}
}

func TestALineThatMayNotBeItsIDIsRefused(t *testing.T) {
	for _, tc := range []struct {
		line     string
		spelling Spelling
		want     string
	}{
		{`"a"`, Plain, "--csv"}, {" a", Plain, "--verbatim"}, {"a,2024", Plain, "columns"}, {"a\tb", Plain, "columns"},
		{"a,b", CSV, "one CSV field"}, {"a;b", CSV, "one CSV field"}, {`"a`, CSV, "one CSV field"},
		{"caf\xe9", Verbatim, "UTF-8"}, {"a\rb", Verbatim, "line ends"}, {strings.Repeat("x", 1025), Verbatim, "limit"},
	} {
		_, err := idsIn(t, "ok\n"+tc.line, tc.spelling)
		if text := fmt.Sprint(err); !strings.Contains(text, "line 2") || !strings.Contains(text, tc.want) {
			t.Errorf("%.20q gave %v, want %q", tc.line, err, tc.want)
		}
	}
}

func FuzzIDs(f *testing.F) {
	f.Add("\"a\"\"b\" ", uint8(CSV))
	f.Add("\ufeffa\r", uint8(Plain))
	f.Fuzz(func(t *testing.T, line string, spelling uint8) {
		id, err := parseID(line, Spelling(spelling%3))
		if err == nil && (len(id) > onceward.MaxKey || (Spelling(spelling%3) != CSV && !strings.Contains(line, id))) {
			t.Errorf("%q gave %q", line, id)
		}
	})
}

func TestAnIDThatAFailedReadCutShortIsNotImported(t *testing.T) {
	input := io.MultiReader(strings.NewReader("order-11\norder-1"), iotest.ErrReader(io.ErrClosedPipe))
	var ids []string
	var last error
	for item, err := range ReadIDs(t.Context(), input, "orders", 0, Plain) {
		ids, last = append(ids, item.Key), err
	}
	if got := strings.Join(ids, " "); got != "order-11 " || !errors.Is(last, io.ErrClosedPipe) {
		t.Errorf("got %q and %v, want the whole id and the error", got, last)
	}
}
