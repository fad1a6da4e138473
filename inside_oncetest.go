package onceward

import (
	"time"

	"github.com/onceward/onceward/internal/inside"
)

func init() { inside.Summarize, inside.EndLease = summarize, endLease }

var kindNouns = map[kind]string{
	kindRunning: "claim", kindDoubt: "doubt", kindResult: "result", kindFailure: "permanent error",
	kindNotKept: "result", kindReleased: "release", kindSuspended: "release",
}

func summarize(data []byte) inside.Summary {
	env, err := decodeEnvelope(data)
	if err != nil {
		return inside.Summary{Kind: "record"}
	}
	claim := env.kind == kindRunning
	return inside.Summary{Kind: kindNouns[env.kind], Note: env.note, Fingerprint: env.fingerprint, Claim: claim, HandedOver: claim && env.flow != 0}
}

func endLease(claim []byte) (lapsed []byte, lease time.Duration) {
	env, _ := decodeEnvelope(claim) // summarize has read it
	lease, env.lease = env.lease, 0
	env.elapsed += lease
	return env.encode(), lease
}
