package onceward

import (
	"context"
	"fmt"
)

// Do runs fn once for the name and key, and gives every later call its outcome.
//
// What fn returns decides what becomes of the key:
//
//   - A result, or an error marked [Permanent], is stored and replayed.
//   - A plain error says that nothing happened, and the key can run again.
//   - A timeout, a cancellation, a request that got no whole answer, an error
//     marked [InDoubt], any error after fn's context has ended, or a panic leaves
//     the key in doubt. Mark an error [NotDone] where you know better.
//
// If fn neither ran nor was replayed, the error is a [*RefusedError], unless the
// arguments were bad or ctx had already ended.
func Do[T any](ctx context.Context, g *Guard, name, key string,
	fn func(context.Context) (T, error), opts ...CallOption,
) (T, error) {
	return do(ctx, g.newCall(name, key, g.defaults, opts), fn)
}

func do[T any](ctx context.Context, c *Call, fn func(context.Context) (T, error)) (T, error) {
	var zero T
	codec := c.settings.resultCodec()
	if c.settings.codec == nil {
		c.flags = flagJSON
	}
	if c.settings.strict {
		codec = strict(codec)
	}
	report, _ := ctx.Value(replayKey{}).(*replayReport)
	if report != nil && report.outer == CallFrom(ctx) {
		defer func() { report.replayed.Store(c.replayed) }()
	}

	err := c.begin(ctx, func(verdict any) ([]byte, error) { return encodeVerdict[T](codec, verdict) })
	if err != nil {
		return zero, err
	}
	if c.replayed {
		if c.err != nil {
			return zero, c.err
		}
		return replayResult[T](c, codec)
	}

	defer c.Doubt("the work panicked")
	result, err := fn(c.Context())
	if err != nil {
		return zero, c.Fail(err)
	}
	if err := c.complete(encodeResult(codec, result)); err != nil {
		return zero, err
	}
	return result, nil
}

func replayResult[T any](c *Call, codec Codec) (T, error) {
	if c.resolved {
		codec = strict(codec)
	}
	result, err := decodeResult[T](codec, c.result)
	if err == nil {
		return result, nil
	}
	if c.resolved {
		err = fmt.Errorf("%w; it is a verdict, which Guard.Correct or `onceward keys resolve --correct` can replace", err)
	}
	return result, c.refuse(ErrResultNotKept, 0, err)
}

// encodeVerdict takes any value that replays can read as a T, such as an untyped
// constant for an int64.
func encodeVerdict[T any](codec Codec, verdict any) ([]byte, error) {
	if result, ok := verdict.(T); ok {
		return encodeResult(codec, result)
	}
	data, err := codec.Marshal(verdict)
	if err == nil {
		_, err = decodeResult[T](strict(codec), data)
	}
	return data, err
}
