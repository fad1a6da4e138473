//go:build unix

package deploy_test

import (
	"fmt"
	"net/http"
	"strconv"
	"strings"
	"testing"

	"github.com/onceward/onceward/internal/testserver"
	"github.com/onceward/onceward/test/harness"
)

const nginxFrame = `daemon off; master_process off; pid nginx.pid; error_log stderr notice;
events {}
http {
	access_log off;
	client_body_temp_path body; proxy_temp_path proxy; fastcgi_temp_path fastcgi; uwsgi_temp_path uwsgi; scgi_temp_path scgi;
	%s
}`

// startNginx runs the guide's configuration. The first replica of the proxy is down.
func startNginx(t *testing.T, firstAPI, secondAPI string) (url string, proxy *harness.Proxy) {
	t.Helper()
	nginx := testserver.Start(t, testserver.Spec{
		Program: "nginx", Package: "nginx", Ready: "using the", ExtraPorts: 3,
		Args: func(s *testserver.Server) []string {
			config := strings.NewReplacer(
				"127.0.0.1:8000", s.Addr, ":3000", ":"+s.ExtraPorts[0], ":8080", ":"+s.ExtraPorts[1], ":8081", ":"+s.ExtraPorts[2],
				"127.0.0.1:3001", strings.TrimPrefix(firstAPI, "http://"), "127.0.0.1:3002", strings.TrimPrefix(secondAPI, "http://"),
			).Replace(printed(t, "nginx"))
			return []string{"-p", s.Dir, "-e", "stderr", "-c", s.WriteFile("nginx.conf", fmt.Sprintf(nginxFrame, config))}
		},
	})
	command := strings.Fields(strings.ReplaceAll(printed(t, "sh"), ":3000", ":"+nginx.ExtraPorts[0]))
	proxy = harness.StartCommand(t, nil, append(command[1:], "--listen", "127.0.0.1:"+nginx.ExtraPorts[2], "--log-format", "json")...)
	return "http://" + nginx.Addr, proxy
}

func TestNginxGoesRoundWhatIsDown(t *testing.T) {
	api := harness.StartUpstream(t, nil)
	url, proxy := startNginx(t, testserver.FreeAddr(t), api.URL)
	for i := range 4 {
		order(plain, url, strconv.Itoa(i)).want(t, 201, "order")
		if again := order(plain, url, strconv.Itoa(i)); !again.replayed() {
			t.Errorf("the retry got %+v", again)
		}
	}
	send(plain, http.MethodPost, url+"/Onceward", "{}").want(t, 404, "nginx")
	if api.Total() != 4 {
		t.Errorf("the API got %d requests", api.Total())
	}
	awaitLine(t, proxy, `"key":"0"`, `"request_id":"`)
}

func TestNginxRepeatsNothingAndItsBadGatewayIsDoubt(t *testing.T) {
	dying, healthy := harness.StartUpstream(t, func(*http.Request) { panic(http.ErrAbortHandler) }), harness.StartUpstream(t, nil)
	url, _ := startNginx(t, dying.URL, healthy.URL)
	order(plain, url, "k").want(t, 502, "")
	order(plain, url, "k").want(t, 500, "outcome-unknown")
	if runs := dying.Total() + healthy.Total(); runs != 1 {
		t.Errorf("it ran %d times", runs)
	}
}
