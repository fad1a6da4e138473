package onceecho_test

import (
	"fmt"
	"log"
	"net/http"
	"net/http/httptest"

	"github.com/labstack/echo/v5"
	"github.com/labstack/echo/v5/middleware"

	"github.com/onceward/onceward"
	"github.com/onceward/onceward/contrib/onceecho"
	"github.com/onceward/onceward/store/memstore"
)

func Example() {
	g, err := onceward.New(memstore.New())
	if err != nil {
		log.Fatal(err)
	}
	once, err := onceecho.Middleware(g, onceecho.Scope(func(c *echo.Context) string {
		return c.Get("user").(string)
	}))
	if err != nil {
		log.Fatal(err)
	}
	auth := middleware.BasicAuth(func(c *echo.Context, user, password string) (bool, error) {
		c.Set("user", user)
		return password == "secret", nil
	})

	router := echo.New()
	router.Use(middleware.Recover(), auth, once)
	orders := 0
	router.POST("/orders", func(c *echo.Context) error {
		orders++
		return c.String(http.StatusCreated, fmt.Sprint("order ", orders))
	})

	for _, user := range []string{"ann", "ann", "bob"} {
		r := httptest.NewRequest(http.MethodPost, "/orders", nil)
		r.SetBasicAuth(user, "secret")
		r.Header.Set("Idempotency-Key", "8e03978e")
		w := httptest.NewRecorder()
		router.ServeHTTP(w, r)
		fmt.Println(user, w.Code, w.Body)
	}
	// Output:
	// ann 201 order 1
	// ann 201 order 1
	// bob 201 order 2
}
