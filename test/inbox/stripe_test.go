package inbox

import (
	"context"
	"crypto/hmac"
	"crypto/sha256"
	"fmt"
	"io"
	"net/http"
	"regexp"
	"strconv"
	"strings"
	"time"
)

const secret = "whsec_of_the_test"

// The sender dates its signatures age ago, which the proxy still takes, and the upstream takes
// none that is older than tolerance. So an event passes only if the proxy has signed it afresh.
const age, tolerance = 3 * time.Minute, 2 * time.Minute

func bodyOf(event int) string {
	return fmt.Sprintf("{\"id\": \"evt_%d\",\n \"type\": \"invoice.paid\"}", event)
}

var eventID = regexp.MustCompile(`evt_(\d+)`)

// eventIn finds the number of an event in its body, or in its key.
func eventIn(text string) (event int, found bool) {
	m := eventID.FindStringSubmatch(text)
	if m == nil {
		return 0, false
	}
	event, err := strconv.Atoi(m[1])
	return event, err == nil && event < events
}

// sign follows Stripe's scheme, and shares no code with the proxy.
func sign(body string, at int64) string {
	mac := hmac.New(sha256.New, []byte(secret))
	fmt.Fprintf(mac, "%d.%s", at, body)
	return fmt.Sprintf("t=%d,v1=%x", at, mac.Sum(nil))
}

func verifies(header, body string) bool {
	var at int64
	_, err := fmt.Sscanf(header, "t=%d,", &at)
	return err == nil && header == sign(body, at) && time.Since(time.Unix(at, 0)).Abs() < tolerance
}

// post delivers an event once, and returns the status of the answer, or 0 if there was none.
func post(ctx context.Context, client *http.Client, proxy string, event int) int {
	body := bodyOf(event)
	req, _ := http.NewRequestWithContext(ctx, http.MethodPost, proxy+"/hooks", strings.NewReader(body))
	req.Host = "shop.test"
	req.Header.Set("Content-Type", "application/json")
	req.Header.Set("Stripe-Signature", sign(body, time.Now().Add(-age).Unix()))
	res, err := client.Do(req)
	if err != nil {
		return 0
	}
	defer res.Body.Close()
	_, _ = io.Copy(io.Discard, res.Body)
	return res.StatusCode
}
