package onceward

// A record's memo is one byte, which is 1 if the rest is encrypted by package seal, and then
// the key that provider keys are made from (a string, empty for the record's own), and the
// bytes that were given to Memo.

import (
	"fmt"

	"github.com/onceward/onceward/internal/wire"
)

const maxMemo = 128 << 10

// Memo keeps up to 128 KiB with the key while it is running or in doubt, for a reconcile
// function to find in [Entry.Memo]. Unlike a [Note], it is encrypted when results are.
func Memo(data []byte) CallOption {
	return callOption(func(s *settings) { s.memo = data })
}

func (i id) memoBinding() []byte {
	return wire.AppendString(wire.AppendString([]byte("memo"), i.name), i.key)
}

// ownMemo returns nil if there is nothing that a reconcile function would lack.
func (c *Call) ownMemo() []byte {
	s := &c.settings
	if len(s.memo) == 0 && (s.stableKey == "" || s.policy.reconcile == nil) {
		return nil
	}
	plain := append(wire.AppendString([]byte{0}, s.stableKey), s.memo...)
	if c.guard.keys == nil {
		return plain
	}
	return append([]byte{1}, c.guard.keys.Seal(plain[1:], c.memoBinding())...)
}

func (g *Guard) openMemo(i id, stored []byte) (stableKey string, memo []byte, err error) {
	if len(stored) == 0 {
		return "", nil, nil
	}
	plain := stored[1:]
	if stored[0] != 0 {
		plain, err = g.keys.Open(plain, i.memoBinding())
	}
	if err == nil {
		r := wire.NewReader(plain)
		stableKey, memo, err = r.Text(), r.Rest(), r.Close()
	}
	if err != nil {
		return "", nil, i.refuse(ErrDamaged, 0, fmt.Errorf("its memo cannot be read: %w", err))
	}
	return stableKey, memo, nil
}
