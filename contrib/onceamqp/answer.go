package onceamqp

import (
	"errors"
	"sync"

	amqp "github.com/rabbitmq/amqp091-go"
)

// An answer passes on only the first word about a delivery, and for it alone. At
// a second one, the broker would close the channel.
//
// It is also the Acknowledger that handlers see, through which they can only
// reject: an early acknowledgement could lose the message, and a requeue would spin.
type answer struct {
	broker amqp.Acknowledger
	tag    uint64
	once   sync.Once
	// rekeyed marks a copy that has lost the routing key by which it would be dead-lettered.
	rekeyed bool
}

func (a *answer) ack() (err error) {
	a.once.Do(func() { err = a.broker.Ack(a.tag, false) })
	return err
}

// nack does not use basic.reject, which from RabbitMQ 4.3 counts towards a quorum
// queue's delivery limit where basic.nack does not.
func (a *answer) nack(requeue bool) (err error) {
	a.once.Do(func() { err = a.broker.Nack(a.tag, false, requeue) })
	return err
}

func (a *answer) Ack(uint64, bool) error { return nil }

func (a *answer) Nack(tag uint64, _, requeue bool) error { return a.Reject(tag, requeue) }

func (a *answer) Reject(_ uint64, requeue bool) error {
	if requeue {
		return nil
	}
	if a.rekeyed {
		return errors.New("onceamqp: this is a copy with another routing key, which the dead-letter exchange might drop: use PublishTo")
	}
	return a.nack(false)
}
