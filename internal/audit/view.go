package audit

import (
	"time"
	"unicode/utf8"

	"github.com/onceward/onceward/internal/rpcreply"
)

// A View is an entry as the command line and the admin API show it in JSON.
type View struct {
	ID         string      `json:"id"`
	Time       time.Time   `json:"time"`
	Actor      string      `json:"actor"`
	Via        Via         `json:"via"`
	Address    string      `json:"address,omitempty"`
	Action     Action      `json:"action"`
	Subject    SubjectView `json:"subject"`
	Verdict    Verdict     `json:"verdict,omitempty"`
	Status     int         `json:"status,omitempty"`
	RPCCode    string      `json:"rpc_code,omitempty"`
	ByHand     bool        `json:"by_hand"`
	Reason     string      `json:"reason,omitempty"`
	Outcome    Outcome     `json:"outcome"`
	Error      string      `json:"error,omitempty"`
	Unreadable string      `json:"unreadable,omitempty"`
}

// A SubjectView has a name and a key, or for an event a queue and an id.
type SubjectView struct {
	Kind Kind   `json:"kind"`
	Name string `json:"name,omitempty"`
	Key  string `json:"key,omitempty"`
	// KeyBase64 has the stored key or id, if that is not text.
	KeyBase64 []byte `json:"key_base64,omitempty"`
	Queue     string `json:"queue,omitempty"`
	ID        string `json:"id,omitempty"`
	Caller    string `json:"caller,omitempty"`
	Path      string `json:"path,omitempty"`
	Step      string `json:"step,omitempty"`
}

// View returns e for JSON.
func (e Entry) View() View {
	v := View{
		ID: e.ID, Time: e.Time.UTC(), Actor: e.Actor, Via: e.Via, Address: e.Address, Action: e.Action, Subject: e.Subject.view(),
		Verdict: e.Verdict, Status: e.Status, ByHand: e.ByHand, Reason: e.Reason, Outcome: e.Outcome, Error: e.Error, Unreadable: e.Unreadable,
	}
	if 0 < e.Status && e.Status < 100 {
		v.Status, v.RPCCode = 0, rpcreply.Code(e.Status).String()
	}
	return v
}

func (s Subject) view() SubjectView {
	v := SubjectView{Kind: s.Kind, Caller: s.Caller, Path: s.Path, Step: s.Step}
	if s.Kind == KindEvent {
		v.Queue, v.ID = s.Name, s.Key
	} else {
		v.Name, v.Key = s.Name, s.Key
	}
	if !utf8.ValidString(s.Key) {
		v.KeyBase64 = []byte(s.Key)
	}
	return v
}
