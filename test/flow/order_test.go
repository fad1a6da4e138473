package flow_test

import (
	"cmp"
	"fmt"
	"math/rand/v2"
	"slices"
)

// An order is a flow's input, and says how that flow is to go.
type order struct {
	Key string
	// Entry is how its caller submits it.
	Entry entry
	// Declined is the step that the provider refuses for good, if any.
	Declined string
	// Busy is the step or undo that the provider first refuses for now, if any.
	Busy string
	// Flow is the name of its flow.
	Flow string
}

type entry int

const (
	byRun entry = iota
	byStart
	inCommittedTx
	inRolledBackTx
)

// These are two flows with one function. The brief one has a TTL that is shorter than a lease.
const (
	lasting = "lasting"
	brief   = "brief"
)

func newOrder(random *rand.Rand, n int) order {
	return order{
		Key:      fmt.Sprint("order-", n),
		Entry:    pick(random, byRun, byRun, byRun, byRun, byStart, byStart, byStart, inCommittedTx, inCommittedTx, inRolledBackTx),
		Declined: pick(random, "charge", "ship", "", "", "", "", "", ""),
		Busy:     pick(random, "reserve", "charge", "ship", "refund", "release", "", "", "", "", "", "", "", "", "", "", ""),
		Flow:     pick(random, brief, lasting, lasting, lasting, lasting),
	}
}

func pick[T any](random *rand.Rand, from ...T) T { return from[random.IntN(len(from))] }

// effects returns all that the order's flow is to do, in order.
func (o order) effects() []string {
	switch o.Declined {
	case "charge":
		return []string{"reserve", "book", "unbook", "release"}
	case "ship":
		return []string{"reserve", "book", "charge", "refund", "unbook", "release"}
	default:
		return []string{"reserve", "book", "charge", "ship"}
	}
}

// byFlow returns what each flow did, in order.
func byFlow(effects []effect) map[string][]string {
	slices.SortStableFunc(effects, func(a, b effect) int { return cmp.Compare(a.at, b.at) })
	did := map[string][]string{}
	for _, e := range effects {
		did[e.flow] = append(did[e.flow], e.what)
	}
	return did
}
