package oncehttp

import (
	"reflect"
	"strings"
	"testing"

	"github.com/onceward/onceward/internal/caller"
)

func FuzzParseKey(f *testing.F) {
	for _, seed := range []string{"abc", `"abc"`, `"a\"b\\"`, `"a`, `"a\`, `"a\"`, `"`, `""`, "é", " a "} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, value string) {
		key, err := caller.ParseKey(value)
		if err != nil {
			return
		}
		quoted := `"` + strings.NewReplacer(`\`, `\\`, `"`, `\"`).Replace(key) + `"`
		if again, err := caller.ParseKey(quoted); err != nil || again != key {
			t.Errorf("%q gave %q, but quoted gave %q, %v", value, key, again, err)
		}
		if client, caller := SplitKey(JoinKey(key, "ann")); client != key || caller == "" {
			t.Errorf("%q split into %q and %q", key, client, caller)
		}
	})
}

func FuzzDecodeResponse(f *testing.F) {
	seed, _ := (&response{status: 201, header: []field{{name: "Location", values: []string{"/1"}}}, body: []byte("ok")}).encode()
	f.Add(seed)
	f.Fuzz(func(t *testing.T, data []byte) {
		first, err := decodeResponse(data)
		if err != nil {
			return
		}
		data, _ = first.encode()
		if again, err := decodeResponse(data); err != nil || !reflect.DeepEqual(first, again) {
			t.Errorf("%+v came back as %+v, %v", first, again, err)
		}
	})
}

func FuzzJSONKey(f *testing.F) {
	for _, seed := range []string{`{"a":{"key":"k"}}`, `{"a":{"key":1e3}}`, `{"a":{"key":[]}}`, `{"a":{"key":"k"`, `{"a":{"key":"\u001f"}}`} {
		f.Add([]byte(seed))
	}
	f.Fuzz(func(t *testing.T, body []byte) {
		key, err := jsonKey(body, "a.key")
		if client, caller := SplitKey(key); err == nil && (client != jsonField(body, "a.key") || caller != "") {
			t.Errorf("%q gave the key %q", body, key)
		}
	})
}
