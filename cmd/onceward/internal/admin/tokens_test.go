package admin

import (
	"slices"
	"strings"
	"testing"

	"github.com/onceward/onceward/console"
)

func TestTokensReadTheSameHoweverTheFileWasSaved(t *testing.T) {
	const text = "# the team\non-call  read-write\t" + token + "\n\nprometheus read-only " + readersToken
	for _, saved := range []string{text, text + "\n", "\ufeff" + strings.ReplaceAll(text, "\n", "\r\n") + "\r\n", strings.ReplaceAll(text, "\n", "\r")} {
		if got, err := ParseTokens(saved); err != nil || !slices.Equal(got, tokens) {
			t.Errorf("%q: got %v, %v", saved, got, err)
		}
	}
	for _, secret := range []string{token, "#" + token, "ops-read-write-" + token} {
		if got, err := ParseTokens("\ufeff" + secret + "\r\n"); err != nil || !slices.Equal(got, []console.Token{{Name: "admin", Secret: secret}}) {
			t.Errorf("a secret alone: got %v, %v", got, err)
		}
	}
}

func TestAMistakeInTokensHasItsLineAndNoSecret(t *testing.T) {
	for text, want := range map[string]string{
		"\r\n# hush\r\n":                                       "is empty",
		"hush":                                                 "line 1: the token must have 16",
		"\r\nci hush-hush-hush-hush":                           "line 2: want the three words",
		"ci hush-hush-hush-hush read-only":                     "line 1: the second word",
		"hush/ read-only hush-hush-hush-hush":                  "line 1: a name has",
		"\nci,read-only,hush-hush-hush-hush":                   "line 2: want NAME RIGHTS TOKEN",
		"h\x00u\x00s\x00h\x00":                                 "UTF-16",
		"a read-only hush-hush-hush-hush\nhush-hush-hush-hush": "line 2: it has the same token as line 1",
	} {
		if _, err := ParseTokens(text); err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "hush") {
			t.Errorf("%q: got %v, want %s", text, err, want)
		}
	}
}

func FuzzParseTokens(f *testing.F) {
	f.Add("\ufeff# c\r\na read-only " + token + "\n" + readersToken)
	f.Fuzz(func(t *testing.T, text string) {
		got, err := ParseTokens(text)
		if (err == nil) != (len(got) > 0) { // with none, the server would let anyone in
			t.Fatalf("got %v, %v", got, err)
		}
		for _, one := range got {
			if one.Name == "" || checkSecret(one.Secret) != nil {
				t.Fatalf("got %v", one)
			}
		}
	})
}
