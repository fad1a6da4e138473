package fingerprint

import (
	"fmt"
	"math/rand/v2"
	"net/url"
	"reflect"
	"strings"
	"testing"
)

var formClasses = [][]string{
	{"a=1&b=x+y", "b=x%20y&%61=1", "a=1&&b=x+y&"},
	{"a=1&a=2&b=3", "a=1&b=3&a=2", "b=3&a=1&a=2"},
	{"m[a]=1&m[b]=2", "m%5Bb%5D=2&m%5Ba%5D=1"},
	{"i[0][p]=1&i[0][q]=2&i[1][p]=3", "i[1][p]=3&i[0][q]=2&i[0][p]=1"},
	{"a[][x]=1&a[][y]=2&b=3", "b=3&a[][x]=1&a[][y]=2"},
	{"a=2&b=x+y"}, {"a=1&b=x%2By"}, {"a=1%26b=x+y"}, {"a"}, {"a="}, {"a=&a="}, {"ab=c"}, {"a=bc"}, {""},
}

func TestFormCountsByMeaning(t *testing.T) {
	checkClasses(t, formClasses, func(body string) [32]byte { return of(formType, body) })
}

func TestFieldsKeepAnOrderThatCanMatter(t *testing.T) {
	for _, pair := range [][2]string{
		{"a=1", "a=2"}, {"a=1", "A=2"}, {"a.b=1", "a_b=2"}, {"m[a]=1", "m[a]=2"},
		{"a[][x]=1", "a[][y]=2"}, {"a[]=1", "a[0]=2"}, {"a=1", "a[b]=2"}, {"a[b]=1", "a[b][c]=2"},
		// These count by their bytes.
		{"a=1;c=3", "b=2"}, {"a=%zz", "b=2"}, {"%=1", "b=2"}, {"%ff=1", "%fe=2"}, {"a[b=1", "a_b=2"},
		{"[a]=1", "a=2"}, {"+a=1", "a=2"}, {"a%00b=1", "a=2"}, {"a[b]c=1", "a[b]d=2"},
		{strings.Repeat("a=1&", maxFields-1) + "a=1", "b=2"},
	} {
		if of(formType, pair[0]+"&"+pair[1]) == of(formType, pair[1]+"&"+pair[0]) {
			t.Errorf("%.40q and %q may be swapped", pair[0], pair[1])
		}
	}
}

func TestShuffledFormMatchesAndChangedFormDoesNot(t *testing.T) {
	rng := rand.New(rand.NewPCG(1, 2))
	for range 1000 {
		fields := make([]string, 1+rng.IntN(20))
		for i := range fields {
			format := []string{"f%d=%d", "metadata[k%d]=%d", "items[%d][price]=%%20%d"}[rng.IntN(3)]
			fields[i] = fmt.Sprintf(format, i, rng.IntN(100))
		}
		text := strings.Join(fields, "&")
		rng.Shuffle(len(fields), reflect.Swapper(fields))
		changed := []byte(strings.Join(fields, "&"))
		if of(formType, string(changed)) != of(formType, text) {
			t.Fatalf("%s is not taken for %s", changed, text)
		}
		changed[rng.IntN(len(changed))] ^= 1 << rng.IntN(7)
		if of(formType, string(changed)) == of(formType, text) {
			t.Fatalf("%s is taken for %s", changed, text)
		}
	}
}

func FuzzForm(f *testing.F) {
	for _, class := range formClasses {
		f.Add(class[0], class[len(class)-1])
	}
	f.Fuzz(func(t *testing.T, a, b string) {
		for _, pair := range [][2]string{{a, b}, {a + "&" + b, b + "&" + a}} {
			if pair[0] == pair[1] || of(formType, pair[0]) != of(formType, pair[1]) {
				continue
			}
			x, errX := url.ParseQuery(pair[0])
			y, errY := url.ParseQuery(pair[1])
			if errX != nil || errY != nil || !reflect.DeepEqual(x, y) {
				t.Fatalf("%q is taken for %q", pair[0], pair[1])
			}
		}
	})
}
