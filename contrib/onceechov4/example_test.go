package onceechov4_test

import (
	"fmt"
	"log"
	"net/http"
	"net/http/httptest"

	"github.com/labstack/echo/v4"
	"github.com/labstack/echo/v4/middleware"

	"github.com/onceward/onceward"
	"github.com/onceward/onceward/contrib/onceechov4"
	"github.com/onceward/onceward/store/memstore"
)

func Example() {
	g, err := onceward.New(memstore.New())
	if err != nil {
		log.Fatal(err)
	}
	once, err := onceechov4.Middleware(g, onceechov4.Scope(func(c echo.Context) string {
		return c.Get("user").(string)
	}))
	if err != nil {
		log.Fatal(err)
	}
	auth := middleware.BasicAuth(func(user, password string, c echo.Context) (bool, error) {
		c.Set("user", user)
		return password == "secret", nil
	})

	router := echo.New()
	router.Use(middleware.Recover(), auth, once)
	orders := 0
	router.POST("/orders", func(c echo.Context) error {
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
