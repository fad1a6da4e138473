package caller

import (
	"fmt"
	"strings"
)

// Named returns the scope of a caller as an operator names it: by PART=VALUE for
// each part of the proxy's scope, or by the bare value of its one header or cookie.
func Named(texts []string) (string, error) {
	values := map[Part]string{}
	for _, text := range texts {
		name, value, _ := strings.Cut(text, "=")
		part, err := ParsePart(name)
		switch isPart := err == nil && name != text; {
		case !isPart && len(texts) == 1:
			return text, nil
		case !isPart:
			return "", fmt.Errorf("each of several must be PART=VALUE, such as %s:sub=ann", Claim)
		case value == "":
			return "", fmt.Errorf("%s has no value", part)
		case values[part] != "":
			return "", fmt.Errorf("%s is given twice", part)
		}
		values[part] = value
	}
	return Join(values), nil
}
