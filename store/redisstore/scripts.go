package redisstore

import (
	"strconv"

	"github.com/redis/go-redis/v9"
)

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
	claimScript = newSwapScript("#!lua", 2, `local v
if ttl == '0' then v = redis.call('SET', key, value .. stamp, 'NX', 'GET')
else v = redis.call('SET', key, value .. stamp, 'NX', 'GET', 'PX', ttl) end
if not v then return 1 end
`+luaFound)

	// replaceScript takes those, and the identity of the value to replace.
	replaceScript = newSwapScript("#!lua flags=allow-oom", 3, `if redis.call('GETRANGE', key, '0', '10') == old then
if ttl == '0' then redis.call('SET', key, value .. stamp)
else redis.call('SET', key, value .. stamp, 'PX', ttl) end
return 1
end
local v = redis.call('GET', key)
if not v then return 0 end
`+luaFound)

	deleteScript = newScript(true, `#!lua flags=allow-oom
if redis.call('GETRANGE', KEYS[1], '0', '10') ~= ARGV[1] then return 0 end
return redis.call('DEL', KEYS[1])`)
)

const (
	probeScript = "#!lua flags=allow-oom\nreturn 1"

	luaClock = `
local t = redis.call('TIME')
local now = t[1] * 1e6 + t[2]
local stamp = struct.pack('>d', now)
`

	// WAIT covers only its own connection's writes. A Swap that finds its earlier
	// copy therefore appends nothing to it: a write that reaches replicas after the copy.
	luaFound = `if v:sub(1, 11) == value:sub(1, 11) then redis.call('APPEND', key, '') end
return {v, now}`

	// luaEachKey lists the replies of swap. An error is the reply for its key alone, so one
	// for the whole script still means that nothing was written. It stops once it holds
	// 1 MiB of values, and has not touched the keys that get no reply.
	luaEachKey = `
local replies, size = {}, 0
for i = 1, #KEYS do
  local at = (i - 1) * arity
  local ok, reply = pcall(swap, KEYS[i], ARGV[at + 1], ARGV[at + 2], ARGV[at + 3])
  if not ok then
    reply = {err = type(reply) == 'table' and reply.err or tostring(reply)}
  elseif reply ~= 1 and reply ~= 0 then
    size = size + #reply[1]
  end
  replies[i] = reply
  if size > 1048576 then break end
end
return replies`

	luaReply = `if not v then return 0 end
local now = redis.call('TIME')
return {v, now[1] * 1e6 + now[2]}`
)

type script struct {
	source string
	hash   any // a string, boxed once
	writes bool
	many   *script // the same for several keys, if there is one
}

func newScript(writes bool, source string) *script {
	return &script{source: source, hash: redis.NewScript(source).Hash(), writes: writes}
}

// newSwapScript makes both forms of a script from its work on one key, which takes arity arguments.
func newSwapScript(shebang string, arity int, body string) *script {
	sc := newScript(true, shebang+luaClock+"local key, value, ttl, old = KEYS[1], ARGV[1], ARGV[2], ARGV[3]\n"+body)
	sc.many = newScript(true, shebang+luaClock+"local arity = "+strconv.Itoa(arity)+
		"\nlocal function swap(key, value, ttl, old)\n"+body+"\nend"+luaEachKey)
	return sc
}
