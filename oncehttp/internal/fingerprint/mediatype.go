package fingerprint

import (
	"maps"
	"mime"
	"slices"
	"strings"
)

// How a media type is written: as the header's own values, or as a name and a
// list of parameters.
const (
	typeVerbatim = 'v'
	typeParsed   = 'p'
)

// appendMediaType appends the Content-Type header, less a multipart boundary,
// which it returns along with the way to read the body.
func appendMediaType(b []byte, header []string) (_ []byte, k kind, boundary string) {
	// Few parsers know the escapes and the name*= parameters that mime decodes.
	if len(header) != 1 || strings.ContainsAny(header[0], `*\`) {
		return appendList(append(b, typeVerbatim), header), kindBytes, ""
	}
	switch header[0] {
	case "application/json", "application/json; charset=utf-8", "application/json;charset=UTF-8":
		return appendParsedType(b, "application/json", nil), kindJSON, ""
	}
	name, params, err := mime.ParseMediaType(header[0])
	if err != nil {
		return appendList(append(b, typeVerbatim), header), kindBytes, ""
	}
	switch {
	case strings.HasPrefix(name, "multipart/") && params["boundary"] != "":
		k, boundary = kindMultipart, params["boundary"]
		delete(params, "boundary")
	case name == "application/json", strings.HasSuffix(name, "+json"):
		k = ifUTF8(kindJSON, params)
	case name == "application/x-www-form-urlencoded":
		k = ifUTF8(kindForm, params)
	default:
		k = kindBytes
	}
	return appendParsedType(b, name, params), k, boundary
}

// ifUTF8 returns k unless params name another charset, and drops a charset that
// only states the default.
func ifUTF8(k kind, params map[string]string) kind {
	if charset, ok := params["charset"]; ok && !strings.EqualFold(charset, "utf-8") {
		return kindBytes
	}
	delete(params, "charset")
	return k
}

func appendParsedType(b []byte, name string, params map[string]string) []byte {
	b = appendLen(appendString(append(b, typeParsed), name), len(params))
	if len(params) == 0 {
		return b
	}
	for _, key := range slices.Sorted(maps.Keys(params)) {
		b = appendString(appendString(b, key), params[key])
	}
	return b
}
