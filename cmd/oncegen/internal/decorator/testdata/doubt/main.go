package main

import (
	"context"
	"errors"
	"fmt"

	ow "github.com/onceward/onceward"
	"github.com/onceward/onceward/store/memstore"
)

type User struct{ ID int }

// A Base leaves every call in doubt, until it has a text.
type Base struct{ text string }

func (b *Base) work() (string, error) {
	if b.text == "" {
		return "", ow.InDoubt(errors.New("no answer"))
	}
	return "second run", nil
}

//onceward:idempotent note=user.ID,to reconcile=find
func (b *Base) Method(user *User, to ...string) (string, error) { return b.work() }

func (b Base) find(_ context.Context, e ow.Entry) (ow.Verdict, error) {
	return ow.Happened(b.text + " about " + e.Note), nil
}

type Service struct{ Base }

//onceward:idempotent doubt=hold
func (s *Service) Held() (string, error) { return s.work() }

//onceward:idempotent doubt=rerun
func (s *Service) Rerun() (string, error) { return s.work() }

//onceward:idempotent reconcile=doubted
func (s *Service) Function() (int, string, error) {
	text, err := s.work()
	return 0, text, err
}

// doubted has a name that generated code would like.
func doubted(context.Context, ow.Entry) (ow.Verdict, error) {
	return ow.Happened(struct {
		Result0 int
		Result1 string
	}{1, "two"}), nil
}

type Sender interface {
	//onceward:idempotent reconcile=Sent
	Send() error
	Sent(context.Context, ow.Entry) (ow.Verdict, error)
}

func (*Base) Send() error { return ow.InDoubt(errors.New("no answer")) }

func (*Base) Sent(context.Context, ow.Entry) (ow.Verdict, error) { return ow.Happened(nil), nil }

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

func main() {
	g, svc := must(ow.New(memstore.New(), ow.Logger(nil))), &Service{}
	s := must(NewIdempotentService(g, svc, ow.OnDoubt(ow.Reconcile(doubted))))
	i := must(NewIdempotentSender(g, svc))
	s.Held()
	s.Rerun()
	s.Method(&User{7}, "a", "b")
	s.Function()
	i.Send()

	svc.text = "asked later"
	_, err := s.Held()
	fmt.Println("held:", errors.Is(err, ow.ErrInDoubt))
	fmt.Print("rerun: ")
	fmt.Println(s.Rerun())
	fmt.Print("method: ")
	fmt.Println(s.Method(&User{7}, "a", "b"))
	fmt.Print("function: ")
	fmt.Println(must(NewIdempotentService(g, svc)).Function())
	fmt.Println("interface:", i.Send())
}
