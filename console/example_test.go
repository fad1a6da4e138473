package console_test

import (
	"fmt"
	"log"
	"net/http"
	"net/http/httptest"

	"github.com/onceward/onceward"
	"github.com/onceward/onceward/console"
	"github.com/onceward/onceward/store/memstore"
)

// staffMember stands for your own sign-in, which would read a session.
func staffMember(r *http.Request) (name string, onCall, signedIn bool) {
	return "support", false, r.Header.Get("Cookie") != ""
}

func Example() {
	guard, err := onceward.New(memstore.New())
	if err != nil {
		log.Fatal(err)
	}
	ops, err := console.New(guard, console.Authorize(func(r *http.Request) (console.User, bool) {
		name, onCall, signedIn := staffMember(r)
		return console.User{Name: name, ReadOnly: !onCall}, signedIn
	}))
	if err != nil {
		log.Fatal(err)
	}
	defer ops.Close()

	mux := http.NewServeMux()
	mux.Handle("/ops/", ops)

	for _, cookie := range []string{"", "session=1"} {
		r := httptest.NewRequest(http.MethodGet, "/ops/api/v1/status", nil)
		r.Header.Set("Cookie", cookie)
		w := httptest.NewRecorder()
		mux.ServeHTTP(w, r)
		fmt.Println(w.Code)
	}
	// Output:
	// 403
	// 200
}
