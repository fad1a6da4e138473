package oncehttp

import (
	"bytes"
	"compress/gzip"
	"errors"
	"io"
	"net/http"
	"slices"
	"strconv"
	"strings"

	"github.com/onceward/onceward"
	"github.com/onceward/onceward/internal/problem"
)

const replayedHeader = "Idempotent-Replayed"

func (x *exchange) replay(call *onceward.Call) {
	var stored *response
	data, err := call.Result()
	if err == nil {
		stored, err = decodeResponse(data)
	}
	switch {
	case errors.Is(err, onceward.ErrResultNotKept):
		x.refuse(problem.ResponseNotKept(0))
	case err != nil:
		x.refuse(x.unreadable(err))
	case stored.dropped:
		x.refuse(problem.ResponseNotKept(stored.status))
	default:
		x.outcome, x.status = string(onceward.KindReplayed), stored.status
		stored.replayed = true
		if stored.gzipped() && !acceptsGzip(x.r.Header) {
			stored.sendUnzipped(x.w)
		} else {
			stored.send(x.w)
		}
	}
}

// unbuffered is the size past which a write can block on the client.
const unbuffered = 2 << 10

func (r *response) send(w http.ResponseWriter) {
	r.sendHeader(w)
	// A client that has gone cannot be told.
	if len(r.body) > unbuffered {
		_, _ = patientWriter{w}.Write(r.body)
	} else if len(r.body) > 0 {
		_, _ = w.Write(r.body)
	}
	setTrailers(w.Header(), r.trailer)
}

func (r *response) sendHeader(w http.ResponseWriter) {
	h := w.Header()
	if applyHeader(h, r.header); r.replayed {
		h[replayedHeader] = []string{"true"}
	}
	for _, f := range r.trailer {
		if !slices.Contains(headerNames(h["Trailer"]), f.name) {
			h.Add("Trailer", f.name)
		}
	}
	w.WriteHeader(r.status)
}

func (r *response) gzipped() bool {
	return slices.ContainsFunc(r.header, func(f field) bool {
		return strings.EqualFold(f.name, "Content-Encoding") && len(f.values) == 1 && strings.EqualFold(f.values[0], "gzip")
	})
}

func (r *response) sendUnzipped(w http.ResponseWriter) {
	plain, err := gzip.NewReader(bytes.NewReader(r.body))
	if err != nil {
		r.send(w) // it never was gzip, so send what the first caller got
		return
	}
	r.header = slices.DeleteFunc(r.header, func(f field) bool {
		return slices.Contains(ofEncodedBytes, http.CanonicalHeaderKey(f.name))
	})
	r.sendHeader(w)
	if _, err := io.Copy(patientWriter{w}, plain); err != nil {
		cutOff(w)
		panic(http.ErrAbortHandler)
	}
	setTrailers(w.Header(), r.trailer)
}

// ofEncodedBytes are the headers that no longer hold once a body is unzipped.
var ofEncodedBytes = []string{"Content-Encoding", "Content-Length", "Content-Digest", "Repr-Digest", "Content-Md5"}

// narrowEncodings offers the handler gzip at most: the one coding that can be
// undone for a retry that does not accept it.
func narrowEncodings(r *http.Request) {
	offered := r.Header["Accept-Encoding"]
	if len(offered) == 0 || (len(offered) == 1 && offered[0] == "gzip") {
		return
	}
	narrowed := "identity"
	if acceptsGzip(r.Header) {
		narrowed = "gzip"
	}
	r.Header = r.Header.Clone()
	r.Header.Set("Accept-Encoding", narrowed)
}

// acceptsGzip wants gzip named. Anyone else gets plain bytes, which is safe.
func acceptsGzip(h http.Header) bool {
	for offer := range strings.SplitSeq(strings.ToLower(strings.Join(h["Accept-Encoding"], ",")), ",") {
		coding, weight, weighted := strings.Cut(offer, ";")
		if strings.TrimSpace(coding) == "gzip" {
			q, _ := strconv.ParseFloat(strings.TrimPrefix(strings.TrimSpace(weight), "q="), 64)
			return !weighted || q > 0
		}
	}
	return false
}
