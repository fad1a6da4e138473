package oncehttp

import (
	"compress/gzip"
	"errors"
	"io"
	"net/http"
	"slices"
	"strconv"
	"strings"

	"github.com/onceward/onceward"
	"github.com/onceward/onceward/internal/admit"
	"github.com/onceward/onceward/internal/inside"
	"github.com/onceward/onceward/internal/problem"
	"github.com/onceward/onceward/oncehttp/internal/spool"
)

const replayedHeader = "Idempotent-Replayed"

func (x *exchange) replay(call *onceward.Call) {
	x.upload.Reset()
	var stored response
	data, err := call.Result()
	if err == nil {
		x.budget.sizes.set(x.sizeID, len(data))
		stored, err = decodeResponse(data)
	}
	switch {
	case errors.Is(err, inside.ErrRedacted):
		x.refuse(problem.ResponseRedacted(0))
	case errors.Is(err, onceward.ErrResultNotKept):
		x.refuse(problem.ResponseNotKept(0))
	case err != nil:
		x.refuse(x.unreadable(err))
	case stored.redacted:
		x.refuse(problem.ResponseRedacted(stored.status))
	case stored.dropped:
		x.refuse(problem.ResponseNotKept(stored.status))
	default:
		x.sendStored(&stored)
	}
}

// sendStored first moves a large body to a spool, since its client may be slow.
func (x *exchange) sendStored(stored *response) {
	if len(stored.body) > spool.Allowance {
		stored.spooled = &spool.Spool{Space: x.budget.spools}
		defer stored.spooled.Reset()
		if _, err := stored.spooled.Write(stored.body); err != nil {
			x.refuseOverloaded(err)
			return
		}
		stored.body = nil
	}
	x.unloadBody()
	x.result = admit.Result{Outcome: admit.Replayed, Status: stored.status}
	stored.replayed = true
	if stored.gzipped() && !acceptsGzip(x.r.Header) {
		stored.sendUnzipped(x.w)
	} else {
		stored.send(x.w)
	}
}

// unbuffered is the size past which a write can block on the client.
const unbuffered = 2 << 10

func (r *response) send(w http.ResponseWriter) {
	r.sendHeader(w)
	body, inMemory := r.body, true
	if r.spooled != nil {
		body, inMemory = r.spooled.InMemory()
	}
	// A client that has gone cannot be told.
	switch {
	case !inMemory:
		sendAll(w, r.spooled.Reader())
	case len(body) > unbuffered:
		_, _ = patientWriter{w}.Write(body)
	case len(body) > 0:
		_, _ = w.Write(body)
	}
	setTrailers(w.Header(), r.trailer)
}

// sendAll breaks off a response whose body fails, so that it cannot look whole.
func sendAll(w http.ResponseWriter, body io.Reader) {
	if _, err := io.Copy(patientWriter{w}, body); err != nil {
		cutOff(w)
		panic(http.ErrAbortHandler)
	}
}

func (r *response) sendHeader(w http.ResponseWriter) {
	h := w.Header()
	applyHeader(h, r.header)
	if r.replayed {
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
	plain, err := gzip.NewReader(r.bodyReader())
	if err != nil {
		r.send(w) // it never was gzip, so send what the first caller got
		return
	}
	r.header = slices.DeleteFunc(r.header, func(f field) bool {
		return slices.Contains(ofEncodedBytes, http.CanonicalHeaderKey(f.name))
	})
	r.sendHeader(w)
	sendAll(w, plain)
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
