package test

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"google.golang.org/grpc/codes"
	pb "google.golang.org/grpc/interop/grpc_testing"
	"google.golang.org/grpc/status"

	"github.com/onceward/onceward"
	"github.com/onceward/onceward/contrib/oncegrpc"
	"github.com/onceward/onceward/test/connect"
	"github.com/onceward/onceward/test/grpcservice"
	"github.com/onceward/onceward/test/harness"
)

// An rpcDesk is a gRPC service, with the program beside its SQLite file.
type rpcDesk struct {
	*grpcservice.Service
	t     *testing.T
	dir   string
	guard *onceward.Guard
}

func newRPCDesk(t *testing.T, opts ...oncegrpc.Option) rpcDesk {
	t.Parallel()
	dir := t.TempDir()
	g, err := onceward.New(connect.SQLite(t, filepath.Join(dir, "onceward.db")), onceward.Logger(nil))
	if err != nil {
		t.Fatal(err)
	}
	return rpcDesk{grpcservice.Start(t, g, opts...), t, dir, g}
}

// says runs a command that must succeed, and whose output must match each pattern.
func (d rpcDesk) says(command string, patterns ...string) string {
	d.t.Helper()
	got := harness.Run(d.t, d.dir, strings.Fields(command)...)
	if got.Code != 0 {
		d.t.Fatalf("%s: %+v", command, got)
	}
	for _, pattern := range patterns {
		if !regexp.MustCompile(pattern).MatchString(got.Stdout + got.Stderr) {
			d.t.Errorf("%s does not say %q:\n%s%s", command, pattern, got.Stdout, got.Stderr)
		}
	}
	return got.Stdout
}

func (d rpcDesk) retryGets(key, pattern string) {
	d.t.Helper()
	if got := d.Retry(key); !regexp.MustCompile("^" + pattern + "$").MatchString(got) {
		d.t.Errorf("a retry of %s got %q, want %q", key, got, pattern)
	}
}

func TestAnOperatorResolvesAnRPC(t *testing.T) {
	d := newRPCDesk(t)
	d.Run("k", codes.DeadlineExceeded)
	d.says("keys list --scope ann --method "+grpcservice.Method, `k +rpc +[0-9a-f]{32} +in-doubt +\S+ +`+grpcservice.Method)

	d.says(`keys resolve k --happened --reply {"usrname":"ann"}`, "Warning: The reply cannot be checked")
	const misfit = "FailedPrecondition response-not-kept: .*--correct.*"
	d.retryGets("k", misfit)
	for _, reply := range []string{`{"username":7}`, "null", "[]"} {
		d.says("keys resolve k --correct --happened --reply " + reply)
		d.retryGets("k", misfit)
	}

	if err := os.WriteFile(filepath.Join(d.dir, "reply.json"), []byte("\ufeff{\r\n\"username\": \"ann\"\r\n}\r\n"), 0o600); err != nil {
		t.Fatal(err)
	}
	d.says("keys resolve k --correct --happened --reply-file reply.json")
	d.retryGets("k", "OK ann")
	d.says("keys get k --show-body", "Status: +OK", "Retry: .*written by hand", `Body: .*username`)

	d.says("keys resolve k --correct --happened --code not_found --message gone")
	d.retryGets("k", "NotFound: gone")
	d.says("audit list", `correct happened NOT_FOUND \(by hand\) +key +rpc +k +`+grpcservice.Method)

	d.says("keys resolve k --correct --did-not-happen")
	d.retryGets("k", "ran: OK "+grpcservice.Secret)
}

func TestAnOperatorReadsAndRedactsRPCs(t *testing.T) {
	d := newRPCDesk(t)
	d.Run("made", codes.OK)
	d.Run("refused", codes.NotFound)
	if out := d.says("keys get made refused --json", `"rpc_code":"OK"`, "with code NOT_FOUND"); strings.Contains(out, grpcservice.Secret) {
		t.Errorf("stored data is shown unasked: %s", out)
	}
	d.says("keys get made --show-body", "Type: +grpc.testing.SimpleResponse", "Base64: +EgljYXJkLTQyNDI=", "Trailer: trace-bin: /w==")
	d.says("keys get refused --show-body", "Message: "+grpcservice.Secret, "Detail: +google.rpc.ErrorInfo ")

	d.says("keys redact --all --scope ann")
	d.retryGets("made", "FailedPrecondition response-not-kept: .*redacted.*")
	d.retryGets("refused", "FailedPrecondition response-not-kept: .*redacted.*")
	out := d.says("keys get made refused --show-body", "redacted, and that its code was OK", "redacted, and that its code was NOT_FOUND")
	if strings.Contains(out, grpcservice.Secret) {
		t.Errorf("redacted data is shown: %s", out)
	}
}

func TestAGoProgramResolvesRPCs(t *testing.T) {
	verdicts := map[string]onceward.Verdict{
		"made":    oncegrpc.Happened(&pb.SimpleResponse{Username: "ann"}),
		"refused": oncegrpc.Failed(status.New(codes.NotFound, "gone")),
		"lost":    onceward.DidNotHappen(),
	}
	judge := func(_ context.Context, e onceward.Entry) (onceward.Verdict, error) {
		if method, key, ok := oncegrpc.ParseCall(e); ok && method == grpcservice.Method {
			return verdicts[key], nil
		}
		return onceward.Verdict{}, nil
	}
	for name, policy := range map[string]onceward.Policy{"Resolve": onceward.Hold, "Reconcile": onceward.Reconcile(judge)} {
		t.Run(name, func(t *testing.T) {
			d := newRPCDesk(t, oncegrpc.OnDoubt(policy))
			for key := range verdicts {
				d.Run(key, codes.DeadlineExceeded)
			}
			if name == "Resolve" {
				for e, err := range d.guard.List(t.Context(), onceward.Query{Name: "rpc"}) {
					verdict, _ := judge(t.Context(), e)
					if err := errors.Join(err, d.guard.Resolve(t.Context(), e, verdict)); err != nil {
						t.Fatal(err)
					}
				}
			}
			d.retryGets("made", "OK ann")
			d.retryGets("refused", "NotFound: gone")
			d.retryGets("lost", "ran: OK "+grpcservice.Secret)
			d.says("keys list", `made +rpc .* OK`, `refused +rpc .* NOT_FOUND`)
		})
	}
}
