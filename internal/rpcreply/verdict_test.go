package rpcreply

import "testing"

func TestParseCode(t *testing.T) {
	for text, want := range map[string]Code{
		"NOT_FOUND": NotFound, "NotFound": NotFound, "not_found": NotFound, "5": NotFound,
		"CANCELLED": Canceled, "canceled": Canceled, "ok": OK, "16": Unauthenticated,
	} {
		if got, err := ParseCode(text); got != want || err != nil {
			t.Errorf("%q: got %v, %v", text, got, err)
		}
	}
	for _, text := range []string{"", "17", "-1", "404", "MISSING"} {
		if got, err := ParseCode(text); err == nil {
			t.Errorf("%q: got %v", text, got)
		}
	}
}
