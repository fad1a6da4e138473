package main

import (
	"context"
	"database/sql"
	"fmt"
	html "html/template"
	"text/template"
	"time"

	ow "github.com/onceward/onceward"
	"github.com/onceward/onceward/store/memstore"
)

// These take names that generated code would like.
type (
	in     struct{ ID int }
	slices int
)

type User struct {
	*in
	Done func()
}

type Base struct{ runs int }

//onceward:idempotent
func (b *Base) Void() { b.runs++ }

type Service struct{ *Base }

//onceward:idempotent ttl=0
func (s Service) Many(_ context.Context, d, err int, context string, out ...slices) (int, html.HTML, error) {
	s.runs++
	return d + err + len(out), html.HTML(context), nil
}

//onceward:idempotent include=user.ID ttl=1h
func (s *Service) Field(user User, _ chan int) sql.Null[int] {
	s.runs++
	return sql.Null[int]{V: s.runs, Valid: true}
}

//onceward:idempotent exclude=user.Done
func (s *Service) Rest(user *User) { s.runs++ }

func (s *Service) Plain(template.FuncMap, ...*html.Template) int { s.runs++; return s.runs }

type sender interface {
	//onceward:idempotent hash=TOSTRING name=send
	Send(context.Context, time.Duration) error
}

func (b *Base) Send(context.Context, time.Duration) error { b.runs++; return nil }

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

func main() {
	ctx, b := context.Background(), &Base{}
	g := must(ow.New(memstore.New(), ow.TTL(time.Nanosecond)))
	s := must(NewIdempotentService(g, &Service{b}, ow.TTL(time.Hour)))
	brief := must(NewIdempotentService(g, &Service{b}, ow.TTL(time.Nanosecond)))
	i := must(NewIdempotentSender(g, b, ow.TTL(0)))
	for range 2 {
		fmt.Println(brief.Many(ctx, 1, 2, "x", 7, 8))
		fmt.Println(s.Field(User{in: &in{1}}, make(chan int)))
		fmt.Println(s.Void(), s.Rest(&User{&in{1}, func() {}}), i.Send(ctx, 1), s.Plain(nil))
	}
	fmt.Println(s.Field(User{in: &in{2}}, nil))
	name, key, err := KeysOfIdempotentService(s).Many(1, 2, "x", 7, 8)
	fmt.Println(name, err, g.Forget(ctx, must(g.Get(ctx, name, key))))
	fmt.Println(s.Many(ctx, 1, 2, "x", 7, 8))
	fmt.Println(b.runs)
}
