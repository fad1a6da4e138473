package deferral

import operator "github.com/onceward/onceward/internal/operator/queue"

// Queues returns the console's view of the queue.
func (d *Deferrer) Queues() []operator.Named { return nil }
