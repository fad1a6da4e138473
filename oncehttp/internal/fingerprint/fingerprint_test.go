package fingerprint

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
)

const (
	jsonType = "application/json"
	formType = "application/x-www-form-urlencoded"
)

func post(contentType ...string) *http.Request {
	r := httptest.NewRequest(http.MethodPost, "/pay?to=ann", nil)
	r.Header["Content-Type"] = contentType
	return r
}

func at(r *http.Request, body []byte) [32]byte { return Request(r, r.Host, body) }

func of(contentType, body string) [32]byte { return at(post(contentType), []byte(body)) }

// checkClasses checks that the inputs of a class share a fingerprint, and that
// no two classes do.
func checkClasses(t *testing.T, classes [][]string, fingerprint func(string) [32]byte) {
	t.Helper()
	seen := map[[32]byte]string{}
	for _, class := range classes {
		sum := fingerprint(class[0])
		if other, ok := seen[sum]; ok {
			t.Errorf("%.80q is taken for %.80q", class[0], other)
		}
		seen[sum] = class[0]
		for _, input := range class[1:] {
			if fingerprint(input) != sum {
				t.Errorf("%.80q is not taken for %.80q", input, class[0])
			}
		}
	}
}

// A change to any of these makes every retry across an upgrade a reused key.
func TestStoredFormatDoesNotChange(t *testing.T) {
	for _, c := range []struct{ contentType, body, want string }{
		{"text/plain; charset=utf-8", "hello", "21bf6665e23faa98c4287cd37f8f10a8bf36783c747d29ef886e60dd05583dce"},
		{jsonType, `{"b":[1.0,true,null,"\u00e9"],"É":{},"A":{"long":"` + strings.Repeat("x", 64) + `"}}`, "ee0ec7fc005b8af53125efdf6e82b9e6fb5169ec86c0cb45562d60476c69eeda"},
		{formType, "b=2&a[y]=%20&a[x]&c[]=2&c[]=1", "fd4f319be7e151318dabc6460ffbe7583d2aa296f9674c9e7f2b7c2b349df6eb"},
		{"multipart/form-data; boundary=B", "--B\r\nA: b\r\n\r\nhello\r\n--B--\r\n", "1d7299196a34a40d50cbee9fe91d5362b57edc8277a1bd1ab8f3bf52dfa96f46"},
		{"not a type", "", "564717b8501f84b40bf24f6c0ec4563759dda4371e9c3b2e4bbb4e78bfd4feff"},
	} {
		if got := fmt.Sprintf("%x", of(c.contentType, c.body)); got != c.want {
			t.Errorf("%s: got %s, want %s", c.contentType, got, c.want)
		}
	}
}

func TestMethodHostAndTargetCount(t *testing.T) {
	checkClasses(t, [][]string{
		{"POST a.test /x?q=1", "POST A.Test /x?q=1", "POST a.test http://a.test/x?q=1"},
		{"POST a.test /", "POST a.test http://a.test"},
		{"POST a.test /?q=/", "POST a.test http://a.test?q=/"},
		{"POST a.test /to/http://b.test/"},
		{"PATCH a.test /x?q=1"}, {"POST b.test /x?q=1"}, {"POST a.test:81 /x?q=1"}, {"POST a.test *"},
		{"POST a.test /X?q=1"}, {"POST a.test /%78?q=1"}, {"POST a.test /x/?q=1"}, {"POST a.test /x"},
		{"POST a.test /x?"}, {"POST a.test /x?q=1&r=2"}, {"POST a.test /x?r=2&q=1"}, {"POS Ta.test /x"},
	}, func(line string) [32]byte {
		words := strings.Fields(line)
		r := post() // its URL stays the same, as if a prefix had been stripped
		r.Method, r.Host, r.RequestURI = words[0], words[1], words[2]
		return at(r, nil)
	})
}

func TestRequestBuiltInProcessMatchesOneReceived(t *testing.T) {
	r, err := http.NewRequestWithContext(t.Context(), http.MethodPost, "http://example.com/pay?to=ann", nil)
	if err != nil {
		t.Fatal(err)
	}
	if at(r, nil) != at(post(), nil) {
		t.Error("the fingerprints differ")
	}
}

func TestMediaTypeCounts(t *testing.T) {
	checkClasses(t, [][]string{
		{jsonType, "Application/JSON", jsonType + "; charset=utf-8", jsonType + ";charset=UTF-8", jsonType + `; charset="Utf-8"`},
		{jsonType + "; a=1; b=2", jsonType + ";B=2;a=1"},
		{formType, formType + "; charset=UTF-8"},
		{jsonType + "; charset=latin1"}, {jsonType + "; a=2; b=1"}, {jsonType + "; boundary=x"},
		{jsonType + "; charset*=utf-8''utf-8"}, {jsonType + "\n" + jsonType}, {"application/merge-patch+json"},
		{"text/plain"}, {"text/plain; charset=utf-8"}, {""}, {"a b"}, {"a c"},
		{"multipart/mixed"}, {"multipart/mixed; boundary=x"}, {"multipart/mixed; boundary=y"},
	}, func(header string) [32]byte { return at(post(strings.Split(header, "\n")...), []byte("1")) })
}

func TestOnlyPlainUTF8JSONCountsByMeaning(t *testing.T) {
	for _, c := range []struct {
		contentType, encoding string
		byMeaning             bool
	}{
		{jsonType, "", true},
		{"application/vnd.api+json; v=2", "", true},
		{jsonType, "gzip", false},
		{jsonType + "; charset=utf-16", "", false},
		{"application/jsonl", "", false},
		{"text/plain", "", false},
	} {
		r := post(c.contentType)
		if c.encoding != "" {
			r.Header.Set("Content-Encoding", c.encoding)
		}
		if got := at(r, []byte("[1]")) == at(r, []byte("[ 1 ]")); got != c.byMeaning {
			t.Errorf("%+v: spacing ignored = %v", c, got)
		}
	}
}

func TestContentEncodingCounts(t *testing.T) {
	checkClasses(t, [][]string{{""}, {"gzip"}, {"br"}, {"gzip br"}, {"br gzip"}}, func(list string) [32]byte {
		r := post("text/plain")
		r.Header["Content-Encoding"] = strings.Fields(list)
		return at(r, []byte("x"))
	})
}

// BenchmarkRequest sets bodies shaped to be slow beside ordinary ones.
func BenchmarkRequest(b *testing.B) {
	const size = 10 << 20
	fill := func(s string) string { return strings.Repeat(s, size/len(s)) }
	shuffled := func(n int, format, separator string) string {
		items := make([]string, n)
		for i := range items {
			items[i] = fmt.Sprintf(format, i*7919%n)
		}
		return strings.Join(items, separator)
	}
	const multipartType = "multipart/form-data; boundary=B"
	for _, c := range []struct{ name, contentType, body string }{
		{"json/small", jsonType, `{"currency":"eur","amount":1999,"customer":"cus_123","capture":true}`},
		{"json/deep", jsonType, strings.Repeat(`{"b":0,"a":`, maxDepth) + `"` + fill("x") + `"` + strings.Repeat("}", maxDepth)},
		{"json/tiny-objects", jsonType, "[" + fill(`{"b":0,"a":0},`) + "0]"},
		{"json/wide", jsonType, "{" + shuffled(maxMembers, `"%096d":0`, ",") + "}"},
		{"json/wide-many", jsonType, "[" + fill("{"+shuffled(maxMembers, `"%x":0`, ",")+"},") + "0]"},
		{"json/cased-name", jsonType, `{"` + fill("θ") + `":0}`},
		{"json/unclosed", jsonType, fill("[")},
		{"form/small", formType, "currency=eur&amount=1999&metadata[order]=7"},
		{"form/wide", formType, shuffled(maxFields, "a[%01000d]=1", "&")},
		{"form/tiny-fields", formType, fill("a&")},
		{"multipart/tiny-parts", multipartType, fill("--B\r\n\r\n\r\n") + "--B--"},
		{"multipart/dashes", multipartType, "--B\r\n\r\n" + fill("-") + "\r\n--B--"},
		{"bytes", "application/octet-stream", fill("x")},
	} {
		b.Run(c.name, func(b *testing.B) {
			r, body := post(c.contentType), []byte(c.body)
			b.SetBytes(int64(len(body)))
			b.ReportAllocs()
			for b.Loop() {
				at(r, body)
			}
		})
	}
}
