package redisstore

// A step is one run of a script on one key.
type step struct {
	script    *script
	key       string
	command   []any
	hasSource bool // in place of the script's hash
	groupable bool
	reply     any // owned by the lane until it returns with no error
}

// keyAt is the place of the key in a step's command. The script's arguments follow it.
const keyAt = 3

func (sc *script) on(key string, args ...any) *step {
	command := append(make([]any, 0, keyAt+1+len(args)), "evalsha", sc.hash, 1, key)
	return &step{script: sc, key: key, command: append(command, args...)}
}

// withSource is the same step for a server that does not know its script.
func (st *step) withSource() *step {
	command := append([]any{"eval", st.script.source}, st.command[2:]...)
	return &step{script: st.script, key: st.key, command: command, hasSource: true, groupable: st.groupable}
}

// alone is the same step, in a command that it shares with no other.
func (st *step) alone() *step {
	return &step{script: st.script, key: st.key, command: st.command, hasSource: st.hasSource}
}

// wrote reports whether the reply shows the step's write, made now or earlier.
func (st *step) wrote() bool {
	if pair, _ := st.reply.([]any); len(pair) == 2 && st.script.writes {
		stored, _ := pair[0].(string)
		sent, _ := st.command[keyAt+1].([]byte)
		return len(stored) >= unfinishedAt && stored[:unfinishedAt] == string(sent[:unfinishedAt])
	}
	return st.reply == applied
}
