package signature

import (
	"cmp"
	"errors"
	"fmt"
	"regexp"
	"strings"
	"time"
)

// A Sender says how deliveries are signed. [Named] returns those that are known, and
// the exported fields describe any other that sends one HMAC in a header.
type Sender struct {
	// Header holds the signature, after Prefix.
	Header, Prefix string
	// Algorithm is sha256, the default, sha1 or sha512. Encoding is hex, the default, or base64.
	Algorithm, Encoding string
	// Signed is the text that is signed, with {body}, {timestamp} and {id} in it. The default is {body}.
	Signed string
	// TimestampHeader, if set, holds the time of signing, in seconds since 1970.
	TimestampHeader string
	// Tolerance is how far that time may be from ours. The default is five minutes.
	Tolerance time.Duration
	// IDHeader holds a delivery's id, unless IDField names a member of a JSON body that does.
	IDHeader, IDField string

	// PublicURL is what comes before the path in the URL that Twilio calls and signs.
	// Without it, TrustForwarded takes that from X-Forwarded-Proto and X-Forwarded-Host.
	PublicURL      string
	TrustForwarded bool

	name string // empty unless it comes from Named
}

const (
	stripe   = "stripe"
	github   = "github"
	shopify  = "shopify"
	slack    = "slack"
	twilio   = "twilio"
	standard = "standard"
)

// Names lists the known senders, for a message.
const Names = "stripe, github, shopify, slack, twilio or standard"

var known = map[string]Sender{
	stripe:  {Header: "Stripe-Signature", Prefix: "v1=", Signed: "{timestamp}.{body}", IDField: "id"},
	github:  {Header: "X-Hub-Signature-256", Prefix: "sha256=", IDHeader: "X-GitHub-Delivery"},
	shopify: {Header: "X-Shopify-Hmac-Sha256", Encoding: "base64", IDHeader: "X-Shopify-Webhook-Id"},
	slack: {
		Header: "X-Slack-Signature", Prefix: "v0=", Signed: "v0:{timestamp}:{body}",
		TimestampHeader: "X-Slack-Request-Timestamp", IDField: "event_id",
	},
	twilio: {Header: "X-Twilio-Signature", Algorithm: "sha1", Encoding: "base64", IDHeader: "I-Twilio-Idempotency-Token"},
	standard: {
		Header: "Webhook-Signature", Prefix: "v1,", Encoding: "base64", Signed: "{id}.{timestamp}.{body}",
		TimestampHeader: "Webhook-Timestamp", IDHeader: "Webhook-Id",
	},
}

// Named returns the sender that has one of [Names]. [New] refuses any other.
func Named(name string) Sender {
	s := known[name]
	s.name = cmp.Or(name, " ") // an empty name is unknown too
	return s
}

// SharesIDs reports whether the sender gives one id to deliveries with different
// bodies, as GitHub does when an event concerns two Apps.
func (s Sender) SharesIDs() bool { return s.name == github }

// ReadsAnswers reports whether [Verifier.NeedsAnswer] can be true.
func (s Sender) ReadsAnswers() bool { return s.name == stripe || s.name == slack || s.name == twilio }

// SignsURL reports whether the sender needs PublicURL or TrustForwarded.
func (s Sender) SignsURL() bool { return s.name == twilio }

// separator stands between the signatures of a header that takes several. It is empty for any other.
func (s Sender) separator() string {
	switch s.name {
	case stripe:
		return ","
	case standard:
		return " "
	default:
		return ""
	}
}

func (s Sender) hasTime() bool { return s.TimestampHeader != "" || s.name == stripe }

func (s Sender) withDefaults() Sender {
	s.Algorithm, s.Encoding = cmp.Or(s.Algorithm, "sha256"), cmp.Or(s.Encoding, "hex")
	s.Signed, s.Tolerance = cmp.Or(s.Signed, "{body}"), cmp.Or(s.Tolerance, 5*time.Minute)
	return s
}

var (
	headerName  = regexp.MustCompile(`^[\w.-]+$`)
	placeholder = regexp.MustCompile(`\{(body|timestamp|id)\}`)
)

// Check returns what is wrong with the description, if anything is.
func (s Sender) Check() error {
	hasTolerance := s.Tolerance != 0
	s = s.withDefaults()
	switch _, isKnown := known[s.name]; {
	case s.name != "" && !isKnown:
		return errors.New("the sender must be " + Names) // the name may be a misplaced secret
	case !headerName.MatchString(s.Header):
		return errors.New("the sender needs the name of the header that holds its signature")
	case s.TimestampHeader != "" && !headerName.MatchString(s.TimestampHeader):
		return fmt.Errorf("%q is not a header name", s.TimestampHeader)
	case algorithms[s.Algorithm] == nil:
		return errors.New("the sender's algorithm must be sha256, sha1 or sha512")
	case s.Encoding != "hex" && s.Encoding != "base64":
		return errors.New("the sender's encoding must be hex or base64")
	case strings.ContainsAny(placeholder.ReplaceAllString(s.Signed, ""), "{}"):
		return errors.New("only {body}, {timestamp} and {id} can stand in braces in what the sender signs")
	case strings.Count(s.Signed, "{body}") != 1:
		return errors.New("what the sender signs must have {body} in it, once")
	case strings.Contains(s.Signed, "{timestamp}") != s.hasTime():
		return errors.New("a sender needs both a timestamp header and {timestamp} in what it signs, or neither")
	case strings.Contains(s.Signed, "{id}") && s.IDHeader == "":
		return errors.New("a sender that signs {id} must have its id in one header")
	case s.Tolerance < 0 || (hasTolerance && !s.hasTime()):
		return errors.New("a sender's tolerance must be above zero, and needs a timestamp header")
	default:
		return nil
	}
}
