package oncehttp

import (
	"crypto/sha256"
	"errors"
	"net/http"
	"slices"
	"time"

	"github.com/onceward/onceward/internal/admit"
	"github.com/onceward/onceward/internal/prefix"
	"github.com/onceward/onceward/internal/problem"
	"github.com/onceward/onceward/internal/signature"
)

// FromSender makes a [Webhook] check each request's signature, and takes the id from
// where the sender puts it. The sender is "stripe", "github", "shopify", "slack",
// "twilio", which needs [PublicURL], or "standard", for Standard Webhooks and Svix. A
// signature by any of up to 8 secrets is accepted, so that one can replace another.
//
// An unsigned request under the prefix gets 401, whatever [Methods] and [Skip] say.
// GitHub gives two Apps one id, so its ids run once for each body.
func FromSender(sender string, secrets ...string) Source {
	secrets = slices.Clone(secrets)
	return Source{kind: inSender, verifier: func(publicURL string) (*signature.Verifier, error) {
		s := signature.Named(sender)
		s.PublicURL = publicURL
		return signature.New(s, secrets)
	}}
}

// PublicURL tells a [Webhook] what comes before the path in the URL that Twilio calls
// and signs, such as "https://api.example.com".
func PublicURL(base string) Setting { return func(t *terms) { t.publicURL = base } }

func init() {
	admit.VerifiedBy = func(v *signature.Verifier) any { return Setting(func(t *terms) { t.verifier = v }) }
}

// senders returns the parts that come from FromSender.
func (s Source) senders() []Source {
	return slices.DeleteFunc(s.leaves(), func(part Source) bool { return part.kind != inSender })
}

// prepareVerifier sets h.verifier, if the source has a sender.
func (h *webhook) prepareVerifier() (err error) {
	switch senders := h.source.senders(); {
	case len(senders) > 1:
		return errors.New("the id has two senders")
	case len(senders) == 1 && h.verifier == nil:
		h.verifier, err = senders[0].verifier(h.publicURL)
	}
	return err
}

// signedRoute returns the webhook with a sender that r is for, or could be taken to be for. It is nil if there is none.
func (h *handler) signedRoute(r *http.Request) *route {
	if !slices.ContainsFunc(h.hooks, func(hook *route) bool { return hook.verifier != nil }) {
		return nil
	}
	p, readings := prefix.Clean(r.URL.Path), prefix.Read(r.URL.Path)
	for _, hook := range h.hooks {
		switch {
		case hook.verifier != nil && readings.MayBeUnder(hook.prefix):
			return hook
		case prefix.Covers(hook.prefix, p) && readings.AreUnder(hook.prefix):
			return nil // a longer prefix has no sender
		}
	}
	return nil
}

// errDotsInPath keeps one sender's secret from reaching another's handler, as /hooks/a/../b would.
var errDotsInPath = errors.New("the path has a . or .. segment, so it could lead to another sender's handler")

// verify checks the signature, if the webhook has a sender. If it returns false, it has answered.
func (x *exchange) verify() bool {
	if x.route.verifier == nil {
		return true
	}
	err := x.route.verifier.Verify(x.r, x.body, time.Now())
	if err == nil && prefix.Read(x.r.URL.Path).HaveDots() {
		err = errDotsInPath
	}
	if err != nil {
		x.guard.Logger().WarnContext(x.r.Context(), "oncehttp: a webhook delivery is refused",
			"name", x.route.name, "path", x.r.URL.EscapedPath(), "error", err)
		x.refuse(problem.SignatureInvalid)
	}
	return err == nil
}

// noteSender records what the sender's ways mean for this delivery, while its body is at hand.
func (x *exchange) noteSender() {
	v := x.route.verifier
	if v == nil {
		return
	}
	x.needsAnswer = v.NeedsAnswer(x.r, x.body)
	// Where the user has chosen an id that the sender does not share, the body plays no part.
	if s := v.Sender(); s.SharesIDs() && x.route.source.reads(s.IDHeader) {
		sum := sha256.Sum256(x.body)
		x.bodyDigest = string(sum[:])
	}
}

// reads reports whether a part of s is the sender's own id, which is in header.
func (s Source) reads(header string) bool {
	return slices.ContainsFunc(s.leaves(), func(part Source) bool {
		return part.kind == inSender || (part.kind == inHeader && http.CanonicalHeaderKey(part.name) == http.CanonicalHeaderKey(header))
	})
}
