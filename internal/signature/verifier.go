// Package signature checks the signatures of webhook deliveries, and makes them anew.
// No error quotes a secret, or anything that a request sent.
package signature

import (
	"crypto/hmac"
	"crypto/sha1"
	"crypto/sha256"
	"crypto/sha512"
	"encoding/base64"
	"errors"
	"fmt"
	"hash"
	"net/http"
	"strconv"
	"strings"
	"time"
)

// Each error of [Verifier.Verify] wraps one of these.
var (
	ErrMissing   = errors.New("the signature is missing")
	ErrMalformed = errors.New("the signature is malformed")
	ErrStale     = errors.New("the signature is stale")
	ErrWrong     = errors.New("the signature is wrong")
)

// maxSecrets bounds the work of a delivery, whose body is hashed once for each secret.
const maxSecrets = 8

var algorithms = map[string]func() hash.Hash{"sha1": sha1.New, "sha256": sha256.New, "sha512": sha512.New}

// A Verifier holds one sender's secrets. It is safe for concurrent use.
type Verifier struct {
	sender Sender
	keys   [][]byte
}

// New returns a Verifier that accepts a signature by any of the secrets.
func New(sender Sender, secrets []string) (*Verifier, error) {
	if err := sender.Check(); err != nil {
		return nil, err
	}
	if err := sender.CheckURL(); err != nil {
		return nil, err
	}
	if len(secrets) == 0 || len(secrets) > maxSecrets {
		return nil, fmt.Errorf("there are %d secrets, and a sender needs 1 to %d", len(secrets), maxSecrets)
	}
	v := &Verifier{sender: sender.withDefaults()}
	for i, secret := range secrets {
		key, err := sender.key(secret)
		if err != nil {
			return nil, fmt.Errorf("secret %d %w", i+1, err)
		}
		v.keys = append(v.keys, key)
	}
	return v, nil
}

// key returns the HMAC key that a secret stands for.
func (s Sender) key(secret string) (key []byte, err error) {
	key = []byte(secret)
	if s.name == standard {
		key, err = base64.RawStdEncoding.DecodeString(strings.TrimRight(strings.TrimPrefix(secret, "whsec_"), "="))
	}
	switch {
	case err != nil:
		return nil, errors.New("is not in base64, with or without whsec_ before it")
	case len(key) == 0: // anyone could sign with it
		return nil, errors.New("is empty")
	default:
		return key, nil
	}
}

// Sender returns the description that v was made with.
func (v *Verifier) Sender() Sender { return v.sender }

// Verify returns nil if one of the secrets signed the request, at about the time now.
func (v *Verifier) Verify(r *http.Request, body []byte, now time.Time) error {
	s := v.sender.of(r)
	got, err := s.read(r.Header)
	if err != nil {
		return err
	}
	if _, err := v.signer(s, r, body, got); err != nil {
		return err
	}
	// The time is checked last, so that only the sender's own delivery is called stale.
	if age := now.Sub(got.time); s.hasTime() && age.Abs() > s.Tolerance {
		return fmt.Errorf("%w: its time is %v from this machine's, and the limit is %v", ErrStale, age.Abs().Round(time.Second), s.Tolerance)
	}
	return nil
}

// signer returns the key that made one of the signatures in got.
func (v *Verifier) signer(s Sender, r *http.Request, body []byte, got stamp) ([]byte, error) {
	messages, err := s.messages(r, body, got)
	if err != nil {
		return nil, err
	}
	for _, key := range v.keys {
		for _, m := range messages {
			want := s.mac(key, m)
			for _, mac := range got.macs {
				if hmac.Equal(mac, want) {
					return key, nil
				}
			}
		}
	}
	if s.SignsURL() {
		return nil, fmt.Errorf("%w: no secret gives it for this body and the public URL", ErrWrong)
	}
	return nil, fmt.Errorf("%w: no secret gives it for this body", ErrWrong)
}

// A message is the text that is signed, in pieces so that the body is not copied.
type message [][]byte

// messages returns each text that the sender may have signed, the likeliest first.
func (s Sender) messages(r *http.Request, body []byte, got stamp) ([]message, error) {
	if s.name == twilio {
		return s.twilioMessages(r, body)
	}
	if !signable(r.Method) {
		return nil, fmt.Errorf("%w: the sender signs no request with this method", ErrWrong)
	}
	before, after, _ := strings.Cut(s.Signed, "{body}")
	fill := strings.NewReplacer("{timestamp}", got.timestamp, "{id}", r.Header.Get(s.IDHeader))
	return []message{{[]byte(fill.Replace(before)), body, []byte(fill.Replace(after))}}, nil
}

// signable reports whether a delivery can have the method. No sender signs the method
// itself, so a copy must not get through with one that is never guarded.
func signable(method string) bool {
	switch method {
	case http.MethodPost, http.MethodPut, http.MethodPatch, http.MethodDelete:
		return true
	default:
		return false
	}
}

func (s Sender) mac(key []byte, m message) []byte {
	h := hmac.New(algorithms[s.Algorithm], key)
	for _, piece := range m {
		h.Write(piece)
	}
	return h.Sum(nil)
}

// Sign replaces the request's signature with one by the first secret. Any id that
// the sender signs must be there already. A request that the sender could not have
// made is left as it is.
func (v *Verifier) Sign(r *http.Request, body []byte, now time.Time) {
	v.sender.of(r).sign(r, body, now, v.keys[:1])
}

// SignAfresh makes a delivery that was verified earlier pass the receiver's own check
// at the time now. During a rotation the receiver may hold any one of the secrets. So a
// header that takes a list gets a signature by each. Any other keeps the secret that
// the sender used, or gets the first if that one has been dropped.
func (v *Verifier) SignAfresh(r *http.Request, body []byte, now time.Time) {
	s, keys := v.sender.of(r), v.keys
	if s.separator() == "" {
		got, _ := s.read(r.Header) // if that fails, no key is found
		switch key, err := v.signer(s, r, body, got); {
		case err != nil:
			keys = keys[:1]
		case s.hasTime():
			keys = [][]byte{key}
		default:
			return // it is still good
		}
	}
	s.sign(r, body, now, keys)
}

func (s Sender) sign(r *http.Request, body []byte, now time.Time, keys [][]byte) {
	made := stamp{timestamp: strconv.FormatInt(now.Unix(), 10)}
	messages, err := s.messages(r, body, made)
	if err != nil {
		return
	}
	for _, key := range keys {
		made.macs = append(made.macs, s.mac(key, messages[0]))
	}
	s.write(r.Header, made)
}
