package admin

// A file of tokens has one on each line, as NAME RIGHTS SECRET, where RIGHTS is read-only or
// read-write. A secret that is alone on its line may read and write. Empty lines, and those
// that start with #, are skipped.

import (
	"errors"
	"fmt"
	"regexp"
	"strings"

	"github.com/onceward/onceward/console"
)

const (
	minSecret = 16
	// soleName is what the audit trail calls a token that was given no name.
	soleName = "admin"
)

var tokenName = regexp.MustCompile(`^[\pL\pM\pN._@+-]{1,64}$`)

// SoleToken returns the token, with full rights, of a secret that has no name.
func SoleToken(secret string) (console.Token, error) {
	return console.Token{Name: soleName, Secret: secret}, checkSecret(secret)
}

func checkSecret(secret string) error {
	if len(secret) < minSecret || strings.ContainsFunc(secret, func(r rune) bool { return r <= ' ' || r > '~' }) {
		return fmt.Errorf("the token must have %d or more ASCII characters, and no space", minSecret)
	}
	return nil
}

// ParseTokens reads a file of tokens. Its errors quote nothing, since any word may be a secret in the wrong place.
func ParseTokens(text string) (tokens []console.Token, err error) {
	if strings.ContainsRune(text, 0) {
		return nil, errors.New("the file is not UTF-8 text; if it is UTF-16, save it as UTF-8")
	}
	text = strings.NewReplacer("\ufeff", "", "\r\n", "\n", "\r", "\n").Replace(text)
	sole, err := SoleToken(strings.TrimSpace(text))
	if err == nil && !namesRights(text) { // a file of one word is that secret, even if it starts with #
		return []console.Token{sole}, nil
	}
	lineOf := map[string]int{}
	for i, line := range strings.Split(text, "\n") {
		words := strings.Fields(line)
		if len(words) == 0 || strings.HasPrefix(words[0], "#") {
			continue
		}
		token, err := parseToken(words)
		if err != nil {
			return nil, fmt.Errorf("line %d: %w", i+1, err)
		}
		if first := lineOf[token.Secret]; first != 0 {
			return nil, fmt.Errorf("line %d: it has the same token as line %d", i+1, first)
		}
		tokens, lineOf[token.Secret] = append(tokens, token), i+1
	}
	if len(tokens) == 0 {
		return nil, errors.New("the file is empty, or has only comments")
	}
	return tokens, nil
}

func parseToken(words []string) (console.Token, error) {
	switch {
	case len(words) == 1 && namesRights(words[0]): // such as a,read-only,b, which must not become a secret with full rights
		return console.Token{}, errors.New("want NAME RIGHTS TOKEN, with spaces between them")
	case len(words) == 1:
		return SoleToken(words[0])
	case len(words) != 3:
		return console.Token{}, fmt.Errorf("want the three words NAME RIGHTS TOKEN, and it has %d", len(words))
	case words[1] != "read-only" && words[1] != "read-write":
		return console.Token{}, errors.New("the second word must be read-only or read-write")
	case !tokenName.MatchString(words[0]):
		return console.Token{}, errors.New("a name has up to 64 letters, digits and the signs . _ @ + -")
	default:
		return console.Token{Name: words[0], Secret: words[2], ReadOnly: words[1] == "read-only"}, checkSecret(words[2])
	}
}

// gluedRights finds rights between signs that were taken for separators. A secret may have them between hyphens.
var gluedRights = regexp.MustCompile(`[,;:=|]"?read-(only|write)|read-(only|write)"?[,;:=|]`)

func namesRights(word string) bool { return gluedRights.MatchString(word) }
