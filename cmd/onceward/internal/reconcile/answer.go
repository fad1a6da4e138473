package reconcile

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"

	"github.com/onceward/onceward"
	"github.com/onceward/onceward/oncehttp"
)

type answer struct {
	Outcome    string            `json:"outcome"`
	Status     int               `json:"status"`
	Headers    map[string]values `json:"headers"`
	Body       *string           `json:"body"`
	BodyBase64 []byte            `json:"body_base64"`
}

// values are a header's: a list, or one string.
type values []string

func (v *values) UnmarshalJSON(data []byte) error {
	if bytes.HasPrefix(data, []byte(`"`)) {
		*v = values{""}
		return json.Unmarshal(data, &(*v)[0])
	}
	return json.Unmarshal(data, (*[]string)(v))
}

// parseAnswer refuses a member that it does not know: a misspelt "body" would be replayed as an empty one.
func parseAnswer(text []byte, oldEnough bool, terms Terms) (onceward.Verdict, error) {
	var a answer
	decoder := json.NewDecoder(bytes.NewReader(text))
	decoder.DisallowUnknownFields()
	err := decoder.Decode(&a)
	switch {
	case err != nil:
	case !json.Valid(text):
		err = errors.New("more follows its JSON")
	case a.Outcome == "did-not-happen" && oldEnough:
		return onceward.DidNotHappen(), nil
	case a.Outcome == "did-not-happen":
		return onceward.Verdict{}, nil
	case a.Outcome != "happened":
		err = fmt.Errorf(`its outcome is %.40q, and must be "happened" or "did-not-happen"`, a.Outcome)
	case a.Body != nil && a.BodyBase64 != nil:
		err = errors.New("it has both body and body_base64")
	case terms.Webhook && a.Status/100 != 2:
		err = fmt.Errorf("its status is %d, and a webhook that happened needs a 2xx", a.Status)
	default:
		var v onceward.Verdict
		if v, err = a.happened(terms); err == nil {
			return v, nil
		}
	}
	return onceward.Verdict{}, fmt.Errorf("the reconcile URL's answer cannot be used: %w", err)
}

func (a answer) happened(terms Terms) (onceward.Verdict, error) {
	if terms.StatusOnly {
		return oncehttp.Happened(a.Status, nil, nil)
	}
	header, body := http.Header{}, a.BodyBase64
	for name, list := range a.Headers {
		if terms.KeepCookies || http.CanonicalHeaderKey(name) != "Set-Cookie" {
			header[name] = list
		}
	}
	if a.Body != nil {
		body = []byte(*a.Body)
	}
	return oncehttp.Happened(a.Status, header, body)
}
