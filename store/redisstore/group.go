package redisstore

import (
	"context"
	"errors"
	"fmt"

	"github.com/redis/go-redis/v9"
)

// maxGrouped is the largest value that shares a script. Past it, copying outweighs what that saves.
const maxGrouped = 4 << 10

// errSendAlone means that a step did not run in its group, and needs a command of its own.
var errSendAlone = errors.New("not run in its group")

// A group is the steps that share one command: a single step, or several of one script.
type group struct {
	members []int // their places in the batch
	cmd     sentOnce
}

// groupSteps gives each step a group of its own, unless they may share.
func groupSteps(ctx context.Context, steps []*step, share bool) []group {
	groups := make([]group, 0, 2)
	places := make([]int, 0, len(steps)) // the memory of all members
	take := func(from int) {
		groups = append(groups, group{members: places[from:]})
	}
	for i, st := range steps {
		if !share || !st.groupable {
			places = append(places, i)
			take(len(places) - 1)
		}
	}
	for _, sc := range []*script{claimScript, replaceScript} {
		from := len(places)
		for i, st := range steps {
			if share && st.groupable && st.script == sc {
				places = append(places, i)
			}
		}
		if len(places) > from {
			take(from)
		}
	}
	for i := range groups {
		groups[i].cmd = groups[i].newCmd(ctx, steps)
	}
	return groups
}

func (g group) newCmd(ctx context.Context, steps []*step) sentOnce {
	first := steps[g.members[0]]
	if len(g.members) == 1 {
		return first.newCmd(ctx)
	}
	many := first.script.many
	command := make([]any, 0, keyAt+len(g.members)*len(first.command[keyAt:]))
	command = append(command, "evalsha", many.hash, len(g.members))
	for _, i := range g.members {
		command = append(command, steps[i].command[keyAt])
		if steps[i].hasSource {
			command[0], command[1] = "eval", many.source
		}
	}
	for _, i := range g.members {
		command = append(command, steps[i].command[keyAt+1:]...)
	}
	return sentOnce{redis.NewCmd(ctx, command...)}
}

// spansSlots reports whether the server refused the group, unrun, because it has been sharded since the store opened.
func (g group) spansSlots() bool { return redis.HasErrorPrefix(g.cmd.Err(), "CROSSSLOT ") }

// take gives each member its reply or its error.
func (g group) take(steps []*step, errs []error, roundTrip error) {
	reply, err := g.cmd.outcome(roundTrip)
	if len(g.members) == 1 {
		i := g.members[0]
		errs[i] = steps[i].take(reply, err)
		return
	}
	replies, isList := reply.([]any)
	switch {
	case redis.HasErrorPrefix(err, "NOPERM "): // perhaps to only one of the keys
		err = errSendAlone
	case g.spansSlots():
		err = errSendAlone
	case err == nil && !isList:
		err = fmt.Errorf("the reply to a group of steps is a %T", reply)
	}
	for n, i := range g.members {
		switch {
		case err != nil:
			errs[i] = err
		case n >= len(replies):
			errs[i] = errSendAlone
		default:
			own, _ := replies[n].(error)
			errs[i] = steps[i].take(replies[n], own)
		}
	}
}
