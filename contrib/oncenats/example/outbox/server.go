package main

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"os/exec"
	"strings"
)

// startServer runs nats-server on a free port of this machine, with its data in dir.
func startServer(ctx context.Context, dir string) (addr string, stop func(), err error) {
	cmd := exec.CommandContext(ctx, "nats-server", "-a", "127.0.0.1", "-p", "-1", "-js", "-sd", dir)
	log, err := cmd.StderrPipe()
	if err != nil {
		return "", nil, err
	}
	if err := cmd.Start(); err != nil {
		return "", nil, fmt.Errorf("%w; install it, or give -addr", err)
	}
	stop = func() { _, _ = cmd.Process.Kill(), cmd.Wait() } // its data is thrown away
	var last string
	for lines := bufio.NewScanner(log); lines.Scan(); {
		last = lines.Text()
		if _, addr, found := strings.Cut(last, "Listening for client connections on "); found {
			go func() { _, _ = io.Copy(io.Discard, log) }() // until the server ends
			return addr, stop, nil
		}
	}
	stop()
	return "", nil, fmt.Errorf("nats-server did not start: %s", last)
}
