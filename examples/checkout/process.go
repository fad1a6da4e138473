package main

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"log/slog"
	"net"
	"net/http"
	"os"
	"os/exec"
	"time"
)

// A process is the shop in a child process, which is this program with the arguments "shop DB PROVIDER".
type process struct {
	cmd *exec.Cmd
	url string
}

func isShop() bool { return len(os.Args) == 4 && os.Args[1] == "shop" }

// runShop is the child. It prints its address, and ends when its parent does.
func runShop() error {
	slog.SetLogLoggerLevel(slog.LevelError) // leaves out the warnings about doubt
	listener, err := new(net.ListenConfig).Listen(context.Background(), "tcp", "127.0.0.1:0")
	if err != nil {
		return err
	}
	fmt.Printf("http://%s\n", listener.Addr())
	go func() {
		_, _ = io.Copy(io.Discard, os.Stdin)
		_ = listener.Close()
	}()
	return serve(context.Background(), listener, os.Args[2], os.Args[3])
}

func startShop(dbPath, providerURL string) (*process, error) {
	self, err := os.Executable()
	if err != nil {
		return nil, err
	}
	p := &process{cmd: exec.CommandContext(context.Background(), self, "shop", dbPath, providerURL)}
	p.cmd.Stderr = os.Stderr
	if _, err := p.cmd.StdinPipe(); err != nil {
		return nil, err
	}
	stdout, err := p.cmd.StdoutPipe()
	if err != nil {
		return nil, err
	}
	if err := p.cmd.Start(); err != nil {
		return nil, err
	}
	_, err = fmt.Fscanln(stdout, &p.url)
	return p, err
}

// kill gives the shop no chance to clean up.
func (p *process) kill() {
	_ = p.cmd.Process.Kill()
	_ = p.cmd.Wait()
}

// post sends an order in the background, with its id as the key, and reports how that ends.
func (p *process) post(via http.RoundTripper, o Order) <-chan string {
	answer := make(chan string, 1)
	go func() {
		body, _ := json.Marshal(o) // an Order always encodes
		status, text, err := p.send(via, http.MethodPost, "/orders", o.ID, body)
		if err != nil {
			answer <- o.ID + " gets no answer"
			return
		}
		answer <- fmt.Sprintf("%s gets %d %s", o.ID, status, text)
	}()
	return answer
}

// awaitShipment returns the id of the order that gets the item. It only reads.
func (p *process) awaitShipment(item string) (string, error) {
	for {
		status, id, err := p.send(http.DefaultTransport, http.MethodGet, "/shipments/"+item, "", nil)
		if err != nil || (status == http.StatusOK && id != "") {
			return id, err
		}
		time.Sleep(50 * time.Millisecond)
	}
}

func (p *process) send(via http.RoundTripper, method, path, key string, body []byte) (status int, text string, err error) {
	req, err := http.NewRequestWithContext(context.Background(), method, p.url+path, bytes.NewReader(body))
	if err != nil {
		return 0, "", err
	}
	req.Host = "shop.test" // a retry must name the same host, and each process has another port
	if key != "" {
		req.Header.Set("Idempotency-Key", key)
	}
	resp, err := via.RoundTrip(req)
	if err != nil {
		return 0, "", err
	}
	defer func() { _ = resp.Body.Close() }()
	data, err := io.ReadAll(resp.Body)
	return resp.StatusCode, string(bytes.TrimSpace(data)), err
}
