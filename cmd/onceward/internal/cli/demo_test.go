package cli

import (
	"bufio"
	"context"
	"io"
	"net/http"
	"os"
	"regexp"
	"strings"
	"testing"
)

func TestDemoServesWhatItPrintsAndLeavesNothingBehind(t *testing.T) {
	temp := t.TempDir()
	t.Setenv("TMPDIR", temp)
	t.Setenv("TMP", temp) // Windows
	ctx, interrupt := context.WithCancel(t.Context())
	defer interrupt()
	pipe, output := io.Pipe()
	exited := make(chan int, 1)
	go func() {
		defer output.Close()
		exited <- Run(ctx, []string{"demo", "--serve"}, nil, output, output)
	}()
	var printed string
	for lines := bufio.NewScanner(pipe); !strings.Contains(printed, "evt_1, arrives") && lines.Scan(); {
		printed += lines.Text() + "\n"
	}
	pipe.Close()

	m := regexp.MustCompile(`(?s)curl -i (\S+) -H 'Idempotency-Key: (\S+)'.* -d '(\S+)'.*--store "(.+)"`).FindStringSubmatch(printed)
	if m == nil {
		t.Fatalf("no commands in:\n%s", printed)
	}
	url, key, body, store := m[1], m[2], m[3], m[4]
	for _, replayed := range []string{"", "true"} {
		req, err := http.NewRequestWithContext(ctx, http.MethodPost, url, strings.NewReader(body))
		if err != nil {
			t.Fatal(err)
		}
		req.Header.Set("Idempotency-Key", key)
		resp, err := http.DefaultClient.Do(req)
		if err != nil {
			t.Fatal(err)
		}
		answer, err := io.ReadAll(resp.Body)
		resp.Body.Close()
		if err != nil || !strings.Contains(string(answer), `"id":1,`) || resp.Header.Get("Idempotent-Replayed") != replayed {
			t.Errorf("got %v %s, %v", resp.Header, answer, err)
		}
	}
	(&shop{t: t, url: store}).lists(key, "--prefix", "my")

	interrupt()
	if code := <-exited; code != exitOK {
		t.Errorf("exited with %d", code)
	}
	if files, err := os.ReadDir(temp); err != nil || len(files) > 0 {
		t.Errorf("left %v, %v", files, err)
	}
}
