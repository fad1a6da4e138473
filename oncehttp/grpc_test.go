package oncehttp

import (
	"bytes"
	"compress/gzip"
	"encoding/base64"
	"encoding/binary"
	"net/http"
	"strings"
	"testing"
)

func frame(flags byte, data string) string {
	return string(binary.BigEndian.AppendUint32([]byte{flags}, uint32(len(data)))) + data
}

func zipped(text string) string {
	var b bytes.Buffer
	z := gzip.NewWriter(&b)
	_, _ = z.Write([]byte(text))
	_ = z.Close()
	return b.String()
}

func asText(data string) string { return base64.StdEncoding.EncodeToString([]byte(data)) }

func TestRPCFailureIsFoundWhereverItsCodeIs(t *testing.T) {
	const web, connect = "Content-Type: application/grpc-web+proto", "Content-Type: application/connect+json"
	message, failed := frame(0, "hi"), "grpc-message: down\r\ngrpc-status: 14\r\n"
	for name, c := range map[string]struct {
		header, body string
		want         int // zero for an error
	}{
		"plain":              {"Content-Type: text/plain", frame(0x80, failed), 200},
		"OK":                 {"Grpc-Status: 0", message, 200},
		"header":             {"Grpc-Status: 14", "", 503},
		"late trailer":       {"Trailer:grpc-status: 5", message, 404},
		"unknown code":       {"Grpc-Status: 99", "", 500},
		"no code":            {"Content-Type: application/grpc", message, 500},
		"web OK":             {web, message + frame(0x80, "Grpc-Status:0\r\n"), 200},
		"web":                {web, message + frame(0x80, failed), 503},
		"web, zipped frame":  {web, message + frame(0x81, zipped(failed)), 503},
		"web, zipped body":   {web + "\nContent-Encoding: gzip", zipped(frame(0x80, failed)), 503},
		"web text":           {"Content-Type: application/grpc-web-text", asText(message) + asText(frame(0x80, failed)), 503},
		"web, cut":           {web, message, 0},
		"web, other coding":  {web, frame(0x81, "zstd"), 0},
		"Connect OK":         {connect, message + frame(2, "{}"), 200},
		"Connect":            {connect, message + frame(2, `{"error":{"code":"not_found"}}`), 404},
		"Connect, code less": {connect, frame(2, `{"error":{}}`), 500},
	} {
		h := http.Header{}
		for line := range strings.SplitSeq(c.header, "\n") {
			name, value, _ := strings.Cut(line, ": ")
			h[name] = []string{value}
		}
		if got, err := rpcStatus(h, strings.NewReader(c.body)); got != c.want || (err != nil) != (c.want == 0) {
			t.Errorf("%s: got %d, %v; want %d", name, got, err, c.want)
		}
	}
}

func FuzzRPCStatus(f *testing.F) {
	f.Add("grpc-web", frame(0, "hi")+frame(0x81, zipped("grpc-status: 0")))
	f.Add("grpc-web-text", asText(frame(0x80, "grpc-status: 14")))
	f.Add("connect+json", frame(2, `{"error":{"code":"aborted"}}`))
	f.Fuzz(func(t *testing.T, subtype, body string) {
		status, err := rpcStatus(http.Header{"Content-Type": {"application/" + subtype}}, strings.NewReader(body))
		if err == nil && http.StatusText(status) == "" {
			t.Errorf("got the status %d", status)
		}
	})
}
