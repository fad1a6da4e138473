module github.com/onceward/onceward/contrib/onceecho

go 1.26.0

require (
	github.com/labstack/echo/v5 v5.4.7
	github.com/onceward/onceward v0.0.0
)

require golang.org/x/time v0.15.0 // indirect

replace github.com/onceward/onceward => ../..
