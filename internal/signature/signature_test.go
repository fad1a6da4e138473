package signature

import (
	"errors"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"
)

// test/senders checks the signatures themselves against the senders' libraries.

const first, second = "whsec_Zmlyc3Q=", "whsec_c2Vjb25k"

var (
	names = []string{stripe, github, shopify, slack, twilio, standard}
	noon  = time.Unix(1_800_000_000, 0)
	body  = []byte("a=1&b=2")
)

func verifier(tb testing.TB, name string, secrets ...string) *Verifier {
	tb.Helper()
	s := Named(name)
	s.PublicURL = "https://example.com"
	v, err := New(s, secrets)
	if err != nil {
		tb.Fatal(err)
	}
	return v
}

func unsigned() *http.Request {
	r := httptest.NewRequest(http.MethodPost, "/hook", nil)
	r.Header.Set("Content-Type", "application/x-www-form-urlencoded")
	r.Header.Set("Webhook-Id", "msg_1")
	return r
}

func signed(v *Verifier) *http.Request {
	r := unsigned()
	v.Sign(r, body, noon)
	return r
}

func TestVerifySaysWhatIsWrong(t *testing.T) {
	for _, name := range names {
		v := verifier(t, name, first, second)
		header := v.sender.Header
		var late, early error
		if v.sender.hasTime() {
			late, early = ErrStale, ErrStale
		}
		for what, c := range map[string]struct {
			change func(*http.Request)
			age    time.Duration
			want   error
		}{
			"at the limit":    {age: 300 * time.Second},
			"old":             {age: 301 * time.Second, want: late},
			"from the future": {age: -301 * time.Second, want: early},
			"second secret":   {change: func(r *http.Request) { verifier(t, name, second).Sign(r, body, noon) }},
			"other secret":    {change: func(r *http.Request) { verifier(t, name, "b3RoZXI=").Sign(r, body, noon) }, age: time.Hour, want: ErrWrong},
			"other body":      {change: func(r *http.Request) { v.Sign(r, []byte("a=1&b=3"), noon) }, want: ErrWrong},
			"HEAD":            {change: func(r *http.Request) { r.Method = http.MethodHead }, want: ErrWrong},
			"none":            {change: func(r *http.Request) { r.Header.Del(header) }, want: ErrMissing},
			"twice":           {change: func(r *http.Request) { r.Header.Add(header, "x") }, want: ErrMalformed},
			"cut":             {change: func(r *http.Request) { r.Header[header][0] = r.Header[header][0][:24] }, want: ErrMalformed},
			"huge":            {change: func(r *http.Request) { r.Header[header][0] += strings.Repeat(" ,", maxHeader) }, want: ErrMalformed},
		} {
			r := signed(v)
			if c.change != nil {
				c.change(r)
			}
			if err := v.Verify(r, body, noon.Add(c.age)); !errors.Is(err, c.want) {
				t.Errorf("%s, %s: got %v, want %v", name, what, err, c.want)
			}
		}
	}
}

func TestSignedHeadersCannotBeChanged(t *testing.T) {
	for _, c := range [][3]string{
		{standard, "Webhook-Id", "msg_2"}, {standard, "Webhook-Timestamp", "1800000001"}, {slack, "X-Slack-Request-Timestamp", "1800000001"},
		{twilio, "Content-Type", "application/json"},
	} {
		v := verifier(t, c[0], first)
		r := signed(v)
		r.Header.Set(c[1], c[2])
		if v.Verify(r, body, noon) == nil {
			t.Errorf("%s accepts another %s", c[0], c[1])
		}
	}
}

func TestTwilioRefusesABodyThatItsSignatureLeavesOut(t *testing.T) {
	v, r := verifier(t, twilio, first), unsigned()
	r.Header.Set("Content-Type", "application/json")
	v.Sign(r, nil, noon)
	if empty, full := v.Verify(r, nil, noon), v.Verify(r, []byte("{}"), noon); empty != nil || !errors.Is(full, ErrMalformed) {
		t.Errorf("got %v with no body, and %v with one", empty, full)
	}
}

func TestTwilioTakesForwardedHeadersOnlyWithoutAPublicURL(t *testing.T) {
	s, fixed := Named(twilio), verifier(t, twilio, first)
	s.TrustForwarded = true
	forwarded, err := New(s, []string{first})
	if err != nil {
		t.Fatal(err)
	}
	r := signed(fixed)
	for host, want := range map[string]error{"example.com, inner": nil, "example.org": ErrWrong} {
		r.Header.Set("X-Forwarded-Host", host)
		if got, gotFixed := forwarded.Verify(r, body, noon), fixed.Verify(r, body, noon); !errors.Is(got, want) || gotFixed != nil {
			t.Errorf("%s: got %v, and %v with a public URL", host, got, gotFixed)
		}
	}
}

func TestSignAfreshSuitsAReceiverInTheMiddleOfARotation(t *testing.T) {
	later := noon.Add(72 * time.Hour)
	for _, name := range names {
		old, both, fresh := verifier(t, name, first), verifier(t, name, second, first), verifier(t, name, second)
		r := signed(old)
		both.SignAfresh(r, body, later)
		if err := old.Verify(r, body, later); err != nil {
			t.Errorf("%s, with the secret that the sender used: %v", name, err)
		}
		if err := fresh.Verify(r, body, later); err != nil && old.sender.separator() != "" {
			t.Errorf("%s, with the new secret: %v", name, err)
		}
		r = signed(old)
		fresh.SignAfresh(r, body, later)
		if err := fresh.Verify(r, body, later); err != nil {
			t.Errorf("%s, once the old secret is dropped: %v", name, err)
		}
	}
}

func TestNeedsAnswer(t *testing.T) {
	for _, c := range []struct {
		name, body string
		want       bool
	}{
		{slack, `{"type":"url_verification","challenge":"c"}`, true}, {slack, "command=%2Fdeploy", true}, {slack, `{"event_id":"Ev1"}`, false},
		{twilio, "CallStatus=ringing", true}, {twilio, "MessageStatus=received", true}, {twilio, "MessageStatus=delivered", false},
		{twilio, "CallbackSource=call-progress-events", false}, {stripe, "{}", false},
		{stripe, `{"type":"issuing_authorization.request"}`, true}, {stripe, `{"type":"issuing_authorization.created"}`, false},
	} {
		if got := verifier(t, c.name, first).NeedsAnswer(unsigned(), []byte(c.body)); got != c.want {
			t.Errorf("%s %s: got %v", c.name, c.body, got)
		}
	}
}

func TestNewRefusesWhatAnyoneCouldSignOrNobodyCould(t *testing.T) {
	for _, c := range []struct {
		sender  Sender
		secrets []string
		want    string
	}{
		{Named(stripe), nil, "0 secrets"}, {Named(stripe), make([]string, 9), "1 to 8"}, {Named(github), []string{"a", ""}, "secret 2 is empty"},
		{Named(standard), []string{"whsec_"}, "is empty"}, {Named(standard), []string{"whsec_!"}, "base64"},
		{Named(""), []string{"a"}, Names}, {Named(twilio), []string{"a"}, "public URL"},
	} {
		if _, err := New(c.sender, c.secrets); err == nil || !strings.Contains(err.Error(), c.want) {
			t.Errorf("got %v, want %q", err, c.want)
		}
	}
}

// FuzzHeaders gives the parsers any headers. None may pass with a secret that has signed nothing.
func FuzzHeaders(f *testing.F) {
	var verifiers []*Verifier
	for i, name := range names {
		v := verifier(f, name, first)
		v.sender.PublicURL = "" // so that the forwarded host is read
		verifiers = append(verifiers, v)
		f.Add(uint8(i), signed(verifier(f, name, second)).Header.Get(v.sender.Header), "1800000000", "msg_1", "example.com", body, i%2 == 0)
	}
	f.Fuzz(func(t *testing.T, which uint8, signature, timestamp, id, host string, body []byte, svix bool) {
		v, r := verifiers[int(which)%len(verifiers)], unsigned()
		s := v.sender
		if svix && s.name == standard {
			s = s.asSvix()
		}
		for name, value := range map[string]string{s.Header: signature, s.TimestampHeader: timestamp, s.IDHeader: id, "X-Forwarded-Host": host} {
			r.Header.Set(name, value)
		}
		err := v.Verify(r, body, noon)
		if !errors.Is(err, ErrMissing) && !errors.Is(err, ErrMalformed) && !errors.Is(err, ErrWrong) {
			t.Fatalf("got %v", err)
		}
		if !errors.Is(err, ErrWrong) {
			return
		}
		v.SignAfresh(r, body, noon)
		if err := v.Verify(r, body, noon); err != nil {
			t.Fatalf("signed afresh: %v", err)
		}
	})
}
