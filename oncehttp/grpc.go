package oncehttp

import (
	"bufio"
	"cmp"
	"compress/gzip"
	"encoding/base64"
	"encoding/binary"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strconv"
	"strings"
)

// rpcCodes has Connect's name for each gRPC code, in order, and the HTTP status
// that means the same. Cancelled and Aborted ask for a retry, so they count as 5xx.
var rpcCodes = []rpcCode{
	{"", 200}, {"canceled", 503}, {"unknown", 500}, {"invalid_argument", 400}, {"deadline_exceeded", 504},
	{"not_found", 404}, {"already_exists", 409}, {"permission_denied", 403}, {"resource_exhausted", 429},
	{"failed_precondition", 400}, {"aborted", 503}, {"out_of_range", 400}, {"unimplemented", 501},
	{"internal", 500}, {"unavailable", 503}, {"data_loss", 500}, {"unauthenticated", 401},
}

type rpcCode struct {
	name   string
	status int
}

// The flags that start a frame, before its length of four bytes.
const (
	frameCompressed = 0x01
	frameConnectEnd = 0x02
	frameWebTrailer = 0x80

	maxLastFrame = 1 << 20
)

// rpcStatus returns the HTTP status that a 200 stands for. gRPC, gRPC-Web and
// Connect's streams answer 200 to a call that failed, and put its code elsewhere.
// h has the trailers too.
func rpcStatus(h http.Header, body io.Reader) (int, error) {
	for name, values := range h {
		if strings.EqualFold(strings.TrimPrefix(name, http.TrailerPrefix), "Grpc-Status") && len(values) > 0 {
			return grpcCodeStatus(values[0]), nil
		}
	}
	mediaType := strings.ToLower(h.Get("Content-Type"))
	web, connect := strings.HasPrefix(mediaType, "application/grpc-web"), strings.HasPrefix(mediaType, "application/connect+")
	switch {
	case !web && strings.HasPrefix(mediaType, "application/grpc"):
		return http.StatusInternalServerError, nil // with no code, its client sees a failure
	case !web && !connect:
		return http.StatusOK, nil
	}

	if h.Get("Content-Encoding") == "gzip" {
		plain, err := gzip.NewReader(body)
		if err != nil {
			return 0, err
		}
		body = plain
	}
	body = bufio.NewReader(body)
	if strings.HasPrefix(mediaType, "application/grpc-web-text") {
		body = &base64Pieces{text: body}
	}
	last, err := lastFrame(body)
	switch {
	case err != nil:
		return 0, fmt.Errorf("the last frame of the %s response cannot be read: %w", mediaType, err)
	case connect:
		return connectEndStatus(last)
	default:
		return webTrailerStatus(last), nil
	}
}

func grpcCodeStatus(text string) int {
	code, err := strconv.Atoi(strings.TrimSpace(text))
	if err != nil || code < 0 || code >= len(rpcCodes) {
		return http.StatusInternalServerError
	}
	return rpcCodes[code].status
}

func webTrailerStatus(trailer []byte) int {
	for line := range strings.Lines(string(trailer)) {
		if name, value, _ := strings.Cut(line, ":"); strings.EqualFold(name, "Grpc-Status") {
			return grpcCodeStatus(value)
		}
	}
	return http.StatusInternalServerError
}

func connectEndStatus(frame []byte) (int, error) {
	var end struct{ Error *struct{ Code string } }
	if err := json.Unmarshal(frame, &end); err != nil || end.Error == nil {
		return http.StatusOK, err
	}
	name := cmp.Or(end.Error.Code, "unknown")
	return grpcCodeStatus(strconv.Itoa(slices.IndexFunc(rpcCodes, func(c rpcCode) bool { return c.name == name }))), nil
}

// lastFrame skips the messages, and returns the frame that ends the stream.
func lastFrame(r io.Reader) ([]byte, error) {
	for {
		var head [5]byte
		if _, err := io.ReadFull(r, head[:]); err != nil {
			return nil, err
		}
		flags, size := head[0], int64(binary.BigEndian.Uint32(head[1:]))
		if flags&(frameWebTrailer|frameConnectEnd) == 0 {
			if _, err := io.CopyN(io.Discard, r, size); err != nil {
				return nil, err
			}
			continue
		}
		frame := io.LimitReader(r, size)
		if flags&frameCompressed != 0 {
			plain, err := gzip.NewReader(frame)
			if err != nil {
				return nil, err
			}
			frame = plain
		}
		return io.ReadAll(io.LimitReader(frame, maxLastFrame))
	}
}

// base64Pieces decodes gRPC-Web's text, which has padding wherever it was flushed.
type base64Pieces struct {
	text    io.Reader
	group   [4]byte
	decoded [3]byte
	rest    []byte // of decoded
}

func (b *base64Pieces) Read(p []byte) (int, error) {
	if len(b.rest) == 0 {
		if _, err := io.ReadFull(b.text, b.group[:]); err != nil {
			return 0, err
		}
		n, err := base64.StdEncoding.Decode(b.decoded[:], b.group[:])
		if err != nil {
			return 0, err
		}
		b.rest = b.decoded[:n]
	}
	n := copy(p, b.rest)
	b.rest = b.rest[n:]
	return n, nil
}
