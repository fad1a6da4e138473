package oncegin_test

import (
	"fmt"
	"log"
	"net/http"
	"net/http/httptest"

	"github.com/gin-gonic/gin"

	"github.com/onceward/onceward"
	"github.com/onceward/onceward/contrib/oncegin"
	"github.com/onceward/onceward/store/memstore"
)

func Example() {
	g, err := onceward.New(memstore.New())
	if err != nil {
		log.Fatal(err)
	}
	once, err := oncegin.Middleware(g, oncegin.Scope(func(c *gin.Context) string {
		return c.GetString(gin.AuthUserKey)
	}))
	if err != nil {
		log.Fatal(err)
	}

	gin.SetMode(gin.ReleaseMode)
	router := gin.New()
	router.Use(gin.Recovery(), gin.BasicAuth(gin.Accounts{"ann": "secret", "bob": "secret"}), once)
	orders := 0
	router.POST("/orders", func(c *gin.Context) {
		orders++
		c.String(http.StatusCreated, "order %d", orders)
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
