//go:build unix

package deploy_test

import (
	"encoding/json"
	"fmt"
	"net/http"
	"regexp"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"go.yaml.in/yaml/v3"

	"github.com/onceward/onceward/internal/testserver"
	"github.com/onceward/onceward/test/harness"
)

type probe struct {
	Get struct{ Path, Port string } `yaml:"httpGet"`
}

type container struct {
	Args  []string
	Env   []struct{ Name string }
	Ports []struct {
		Name   string
		Number string `yaml:"containerPort"`
	}
	Startup   probe `yaml:"startupProbe"`
	Liveness  probe `yaml:"livenessProbe"`
	Readiness probe `yaml:"readinessProbe"`
}

type pod struct {
	Grace      int         `yaml:"terminationGracePeriodSeconds"`
	APIs       []container `yaml:"initContainers"`
	Containers []container
}

func TestKubernetesManifest(t *testing.T) {
	var deployment struct {
		Spec struct{ Template struct{ Spec pod } }
	}
	check(t, yaml.Unmarshal([]byte(read(t, "deploy/kubernetes.yaml")), &deployment))
	pod := deployment.Spec.Template.Spec
	c, upstream := pod.Containers[0], harness.StartUpstream(t, nil)

	addresses := map[string]string{} // by a port's name and by its number
	moves := []string{"=http://127.0.0.1:3000", "=" + upstream.URL}
	for _, port := range c.Ports {
		address := testserver.FreeAddr(t)
		addresses[port.Name], addresses[port.Number] = address, address
		moves = append(moves, "=:"+port.Number, "="+address)
	}
	var args, env []string
	for _, arg := range c.Args {
		moved := strings.NewReplacer(moves...).Replace(arg)
		if moved == arg && strings.Contains(arg, ":") {
			t.Fatalf("%s has an address that the pod does not declare", arg)
		}
		args = append(args, moved)
	}
	secrets := map[string]string{"ONCEWARD_STORE": harness.SQLite(t), "ONCEWARD_ADMIN_TOKEN": "sixteen-characters"}
	for _, variable := range c.Env {
		env = append(env, variable.Name+"="+secrets[variable.Name])
	}
	proxy := harness.StartCommand(t, env, args...)
	ask := func(p probe) answer {
		return send(plain, http.MethodGet, "http://"+addresses[p.Get.Port]+p.Get.Path, "")
	}

	for _, p := range []probe{c.Startup, c.Liveness, c.Readiness} {
		ask(p).want(t, 200, "ok\n")
	}
	ask(pod.APIs[0].Readiness).want(t, 201, "order")
	send(plain, http.MethodGet, "http://"+addresses["admin"]+"/metrics", "").want(t, 401, "token")

	proxy.Signal(syscall.SIGTERM)
	stop := awaitLine(t, proxy, "still serving")
	ask(c.Readiness).want(t, 503, "stopping")
	ask(c.Liveness).want(t, 200, "ok\n")
	order(plain, "http://"+addresses["http"], "k").want(t, 201, "order")
	needed, grace := time.Duration(stop["delay"].(float64)+stop["drain"].(float64)), time.Duration(pod.Grace)*time.Second
	if grace <= needed {
		t.Errorf("the grace period is %v, and the proxy alone can take %v to stop", grace, needed)
	}
	if timeout := fmt.Sprint("--stop-timeout ", needed.Seconds()); !strings.Contains(read(t, "docs/deployment.md"), timeout) {
		t.Errorf("the guide does not have %s", timeout)
	}
	if strings.Contains(proxy.Log(), "WARN") {
		t.Errorf("it warns:\n%s", proxy.Log())
	}
}

func TestDockerfile(t *testing.T) {
	dockerfile := read(t, "deploy/Dockerfile")
	find := func(text, pattern string) string {
		t.Helper()
		match := regexp.MustCompile("(?m)" + pattern).FindStringSubmatch(text)
		if match == nil {
			t.Fatalf("nothing matches %s", pattern)
		}
		return match[1]
	}
	if image, module := find(dockerfile, `^FROM golang:(\S+)`), find(read(t, "go.mod"), `^go (\d+\.\d+)`); image != module {
		t.Errorf("it builds with Go %s, and go.mod asks for %s", image, module)
	}
	var entry, args []string
	check(t, json.Unmarshal([]byte(find(dockerfile, `^ENTRYPOINT (.*)`)), &entry))
	check(t, json.Unmarshal([]byte(find(dockerfile, `^CMD (.*)`)), &args))
	if built := find(dockerfile, `go build .*-o /image(\S+) \./cmd/onceward$`); !slices.Equal(entry, []string{built}) {
		t.Errorf("it builds %s, and runs %v", built, entry)
	}
	address, upstream := testserver.FreeAddr(t), harness.StartUpstream(t, nil)
	listen := find(dockerfile, `^ENV (\w+=):`+find(dockerfile, `^EXPOSE (\d+)`)+`$`) + address
	proxy := harness.StartCommand(t, []string{listen, "ONCEWARD_UPSTREAM=" + upstream.URL}, args...)
	order(plain, "http://"+address, "k").want(t, 201, "order")
	proxy.Signal(syscall.SIGTERM)
	if code := proxy.Wait(); code != 0 {
		t.Errorf("exit code %d:\n%s", code, proxy.Log())
	}
}
