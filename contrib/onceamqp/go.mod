module github.com/onceward/onceward/contrib/onceamqp

go 1.26.0

require (
	github.com/onceward/onceward v0.0.0
	github.com/rabbitmq/amqp091-go v1.17.0
)

replace github.com/onceward/onceward => ../..
