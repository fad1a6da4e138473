package onceward

import (
	"context"
	"errors"
	"fmt"
	"reflect"

	"github.com/onceward/onceward/internal/value"
)

// Wrap returns fn made idempotent: calls with equal arguments run once, as under
// [Do], and all get the first outcome. The key is made from the name and the
// argument, before fn is called.
//
// Wrap refuses a bad filter or note, an argument type that can give no key, and a
// result type that JSON would not bring back whole, each with the field's name.
func Wrap[In, Out any](g *Guard, name string,
	fn func(context.Context, In) (Out, error), opts ...WrapOption,
) (func(context.Context, In) (Out, error), error) {
	w, k, err := prepare[In](g, name, opts)
	switch {
	case err != nil:
		return nil, err
	case fn == nil:
		return nil, errNilFunc(name)
	case w.inTx && !g.SupportsTx():
		return nil, errNoTx
	case w.codec == nil:
		if err := value.CheckJSON(reflect.TypeFor[Out]()); err != nil {
			return nil, fmt.Errorf("onceward: %q could not replay its result: %w; change the type, or set an Encoding", name, err)
		}
	}
	return func(ctx context.Context, in In) (Out, error) {
		arg := reflect.ValueOf(&in).Elem()
		c := g.newCall(name, "", w.settings, nil)
		var err error
		if c.key, err = k.key(arg); err == nil {
			c.settings.fingerprint, err = k.fingerprint(arg)
		}
		if err != nil {
			var zero Out
			return zero, err
		}
		c.settings.note = w.noting.text(arg)
		return do(ctx, c, func(ctx context.Context) (Out, error) { return fn(ctx, in) })
	}, nil
}

// WrapNoArg is [Wrap] for a function with no argument, which so runs once for as
// long as its TTL.
func WrapNoArg[Out any](g *Guard, name string,
	fn func(context.Context) (Out, error), opts ...WrapOption,
) (func(context.Context) (Out, error), error) {
	if fn == nil {
		return nil, errNilFunc(name)
	}
	wrapped, err := Wrap(g, name, func(ctx context.Context, _ struct{}) (Out, error) { return fn(ctx) }, opts...)
	if err != nil {
		return nil, err
	}
	return func(ctx context.Context) (Out, error) { return wrapped(ctx, struct{}{}) }, nil
}

// WrapNoResult is [Wrap] for a function that returns only an error.
func WrapNoResult[In any](g *Guard, name string,
	fn func(context.Context, In) error, opts ...WrapOption,
) (func(context.Context, In) error, error) {
	if fn == nil {
		return nil, errNilFunc(name)
	}
	// There is nothing for the Guard's codec, a protobuf one say, to encode.
	opts = append(opts[:len(opts):len(opts)], Encoding(nil))
	wrapped, err := Wrap(g, name, func(ctx context.Context, in In) (struct{}, error) { return struct{}{}, fn(ctx, in) }, opts...)
	if err != nil {
		return nil, err
	}
	return func(ctx context.Context, in In) error {
		_, err := wrapped(ctx, in)
		return err
	}, nil
}

// KeyFunc returns the function by which [Wrap], given the same name and options,
// makes an argument's key. Use the key with [Guard.Get]. For [WrapNoArg], the
// argument is struct{}{}.
func KeyFunc[In any](g *Guard, name string, opts ...WrapOption) (func(In) (string, error), error) {
	_, k, err := prepare[In](g, name, opts)
	if err != nil {
		return nil, err
	}
	return func(in In) (string, error) { return k.key(reflect.ValueOf(&in).Elem()) }, nil
}

func errNilFunc(name string) error { return fmt.Errorf("onceward: the function of %q is nil", name) }

func prepare[In any](g *Guard, name string, opts []WrapOption) (*wrapping, *keyer, error) {
	if g == nil {
		return nil, nil, errors.New("onceward: the Guard is nil")
	}
	w := &wrapping{settings: g.defaults, keying: keying{hasher: g.hasher}}
	for _, opt := range opts {
		opt.applyWrap(w)
	}
	k, err := newKeyer(name, reflect.TypeFor[In](), &w.keying)
	if err == nil {
		err = w.noting.compile(name, reflect.TypeFor[In]())
	}
	return w, k, err
}
