module github.com/onceward/onceward/contrib/onceconnect

go 1.26.0

require (
	connectrpc.com/connect v1.21.1
	github.com/onceward/onceward v0.0.0
	google.golang.org/protobuf v1.36.12
)

require golang.org/x/sync v0.25.0 // indirect

replace github.com/onceward/onceward => ../..
