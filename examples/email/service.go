package main

import (
	"context"
	"crypto/rand"
	"fmt"
	"io"
)

//go:generate go run github.com/onceward/onceward/cmd/oncegen

// A User is someone who has signed up.
type User struct {
	ID      int
	Address string
}

// EmailService sends e-mail by writing it to Outbox.
type EmailService struct{ Outbox io.Writer }

// SendWelcome greets a user, and returns the message's ID.
//
//onceward:idempotent include=user.ID name=welcome-email note=user.ID,user.Address
func (s *EmailService) SendWelcome(ctx context.Context, user User, subject string) (string, error) {
	_, err := fmt.Fprintf(s.Outbox, "sending %q to %s\n", subject, user.Address)
	return rand.Text(), err
}
