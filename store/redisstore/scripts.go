package redisstore

import "github.com/redis/go-redis/v9"

// A script answers with one of these, or with the stored value and the time.
var (
	absent  any = int64(0)
	applied any = int64(1)
)

// Every script has a "#!lua" line without the flag no-writes. So a replica
// refuses even those that only read, and a master that cannot write refuses a
// script before it begins. A full server refuses only claims: calls under way
// can still record their results.
//
// The offsets are those of value.go. The write is always a script's last call,
// so an error reply means that nothing was written.
var (
	getScript = newScript(false, `#!lua flags=allow-oom
local v = redis.call('GET', KEYS[1])
`+luaReply)

	// unfinishedScript reads a finished record as absent, and leaves its data alone.
	unfinishedScript = newScript(false, `#!lua flags=allow-oom
local head = redis.call('GETRANGE', KEYS[1], '0', '11')
if head:sub(1, 3) == 'ow\1' and head:byte(12) == 0 then return 0 end
local v = redis.call('GET', KEYS[1])
`+luaReply)

	// claimScript takes the value and its TTL in milliseconds.
	claimScript = newScript(true, `#!lua
`+luaStamp+`
if ARGV[2] == '0' then v = redis.call('SET', KEYS[1], v, 'NX', 'GET')
else v = redis.call('SET', KEYS[1], v, 'NX', 'GET', 'PX', ARGV[2]) end
if not v then return 1 end
`+luaResent+luaReply)

	// replaceScript takes those, and the identity of the value to replace.
	replaceScript = newScript(true, `#!lua flags=allow-oom
if redis.call('GETRANGE', KEYS[1], '0', '10') == ARGV[3] then
`+luaStamp+`
if ARGV[2] == '0' then redis.call('SET', KEYS[1], v)
else redis.call('SET', KEYS[1], v, 'PX', ARGV[2]) end
return 1
end
local v = redis.call('GET', KEYS[1])
`+luaResent+luaReply)

	deleteScript = newScript(true, `#!lua flags=allow-oom
if redis.call('GETRANGE', KEYS[1], '0', '10') ~= ARGV[1] then return 0 end
return redis.call('DEL', KEYS[1])`)
)

const (
	luaStamp = `local t = redis.call('TIME')
local v = ARGV[1] .. struct.pack('>d', t[1] * 1e6 + t[2])`

	// WAIT covers only its own connection's writes. A Swap that finds its earlier
	// copy therefore appends nothing to it: a write that reaches replicas after the copy.
	luaResent = `if v and v:sub(1, 11) == ARGV[1]:sub(1, 11) then redis.call('APPEND', KEYS[1], '') end
`

	luaReply = `if not v then return 0 end
local now = redis.call('TIME')
return {v, now[1] * 1e6 + now[2]}`
)

type script struct {
	source string
	hash   any // a string, boxed once
	writes bool
}

func newScript(writes bool, source string) *script {
	return &script{source: source, hash: redis.NewScript(source).Hash(), writes: writes}
}

// A step is one run of a script on one key.
type step struct {
	script  *script
	key     string
	command []any
	reply   any // owned by the lane until it returns with no error
}

func (sc *script) on(key string, args ...any) *step {
	command := append(make([]any, 0, 4+len(args)), "evalsha", sc.hash, 1, key)
	return &step{script: sc, key: key, command: append(command, args...)}
}

// withSource is the same step for a server that does not know its script.
func (st *step) withSource() *step {
	return &step{script: st.script, key: st.key, command: append([]any{"eval", st.script.source}, st.command[2:]...)}
}

// wrote reports whether the reply shows the step's write, made now or earlier.
func (st *step) wrote() bool {
	if pair, _ := st.reply.([]any); len(pair) == 2 && st.script.writes {
		stored, _ := pair[0].(string)
		sent, _ := st.command[4].([]byte)
		return len(stored) >= unfinishedAt && stored[:unfinishedAt] == string(sent[:unfinishedAt])
	}
	return st.reply == applied
}
