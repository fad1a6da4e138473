package config

import (
	"errors"
	"fmt"
	"io"
	"iter"
	"os"
	"strings"

	"github.com/magiconair/properties"
)

const maxFile = 1 << 20

// readText returns a file's text with Unix line ends and no byte-order mark.
func readText(path string) (string, error) {
	f, err := os.Open(path) //nolint:gosec // Reading the caller's file is the job.
	if err != nil {
		return "", err
	}
	defer f.Close() //nolint:errcheck // It was only read.
	data, err := io.ReadAll(io.LimitReader(f, maxFile+1))
	if err != nil {
		return "", err
	}
	if len(data) > maxFile {
		return "", fmt.Errorf("%s: the file is over 1 MiB", path)
	}
	text := string(data)
	// Read as it is, UTF-16 would seem to hold none of our keys.
	if strings.ContainsRune(text, 0) {
		return "", fmt.Errorf("%s: the file holds NUL bytes, as UTF-16 does; save it as UTF-8", path)
	}
	return strings.NewReplacer("\r\n", "\n", "\r", "\n", "\ufeff", "").Replace(text), nil
}

// A property is one key of a file. If err is set, key is the whole malformed entry.
type property struct {
	key, value    string
	err           error
	line          int
	laterDocument bool // it follows Spring's separator, so it may be for one profile only
}

// parseProperties hands the library one entry at a time. That gives each a line
// number, and keeps another program's malformed entry from failing the file.
func parseProperties(text string) iter.Seq[property] {
	return func(yield func(property) bool) {
		var p property
		var entry strings.Builder
		for i, line := range strings.Split(text+"\n", "\n") {
			if entry.Len() == 0 {
				p.line = i + 1
				trimmed := strings.TrimSpace(line)
				p.laterDocument = p.laterDocument || trimmed == "#---" || trimmed == "!---"
				if trimmed == "" || trimmed[0] == '#' || trimmed[0] == '!' {
					continue
				}
			}
			backslashes := len(line) - len(strings.TrimRight(line, `\`))
			continued := backslashes % 2
			entry.WriteString(strings.TrimLeft(line[:len(line)-continued], " \t\f\u00a0"))
			if continued == 1 {
				continue
			}
			p.key, p.value, p.err = parseEntry(entry.String())
			if !yield(p) {
				return
			}
			entry.Reset()
		}
	}
}

func parseEntry(entry string) (key, value string, err error) {
	if strings.IndexAny(entry, "=:") == 0 { // the library would leave its lexer's goroutine blocked
		return "", "", nil
	}
	loader := properties.Loader{Encoding: properties.UTF8, DisableExpansion: true}
	parsed, err := loader.LoadBytes([]byte(entry))
	if err != nil || parsed.Len() != 1 {
		return entry, "", errors.New(`want key=value, with four hex digits after any \u`)
	}
	key = parsed.Keys()[0]
	return strings.TrimSpace(key), strings.TrimSpace(parsed.Map()[key]), nil
}
