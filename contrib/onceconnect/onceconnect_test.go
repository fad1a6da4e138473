package onceconnect_test

// These tests are of what only Connect has. test/rpc has those that it shares with gRPC.

import (
	"context"
	"crypto/ed25519"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"slices"
	"sync/atomic"
	"testing"

	"connectrpc.com/connect"
	"google.golang.org/protobuf/types/known/wrapperspb"

	"github.com/onceward/onceward"
	"github.com/onceward/onceward/contrib/onceconnect"
	"github.com/onceward/onceward/store/memstore"
)

const procedure = "/shop.Shop/Order"

type (
	request  = connect.Request[text]
	response = connect.Response[text]
	handler  = func(context.Context, *request) (*response, error)
)

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

func guarded(opts ...onceconnect.Option) connect.Option {
	g := must(onceward.New(memstore.New(), onceward.Logger(slog.New(slog.DiscardHandler))))
	return connect.WithInterceptors(must(onceconnect.ServerInterceptor(g, opts...)))
}

// counting answers with the number of its run.
func counting(runs *atomic.Int32) handler {
	return func(context.Context, *request) (*response, error) {
		return connect.NewResponse(wrapperspb.String(fmt.Sprint(runs.Add(1)))), nil
	}
}

func serve(t *testing.T, h http.Handler, opts ...connect.ClientOption) *connect.Client[text, text] {
	return serveBare(t, onceconnect.Handler(h), opts...)
}

func serveBare(t *testing.T, h http.Handler, opts ...connect.ClientOption) *connect.Client[text, text] {
	server := httptest.NewUnstartedServer(h)
	server.StartTLS()
	t.Cleanup(server.Close)
	return connect.NewClient[text, text](server.Client(), server.URL+procedure, opts...)
}

func keyed() *request {
	req := connect.NewRequest(wrapperspb.String("lamp"))
	req.Header().Set("Idempotency-Key", "k")
	return req
}

func wantValues(t *testing.T, h http.Header, name string, want ...string) {
	t.Helper()
	if !slices.Equal(h.Values(name), want) {
		t.Errorf("%s is %q; want %q", name, h.Values(name), want)
	}
}

func TestAReplayHasTheResponsesMetadataAndNotThatOfOuterInterceptors(t *testing.T) {
	shared := connect.NewResponse(wrapperspb.String("order 1"))
	shared.Header().Set("Shelf", "7")
	shared.Trailer().Set("Cost", "12")
	var calls atomic.Int32
	outer := connect.UnaryInterceptorFunc(func(next connect.UnaryFunc) connect.UnaryFunc {
		return func(ctx context.Context, req connect.AnyRequest) (connect.AnyResponse, error) {
			info, _ := connect.CallInfoForHandlerContext(ctx)
			call := calls.Add(1)
			info.ResponseHeader().Set("Call", fmt.Sprint(call))
			res, err := next(ctx, req)
			_, typed := res.(*response)
			if _, ok := res.Any().(*text); !ok || (call == 1 && !typed) {
				t.Errorf("call %d gave the outer interceptor a %T with a %T", call, res, res.Any())
			}
			return res, err
		}
	})
	client := serve(t, connect.NewUnaryHandler(procedure,
		func(context.Context, *request) (*response, error) { return shared, nil }, connect.WithInterceptors(outer), guarded()))
	for _, call := range []string{"1", "2"} {
		res := must(client.CallUnary(t.Context(), keyed()))
		wantValues(t, res.Header(), "Call", call)
		wantValues(t, res.Header(), "Shelf", "7")
		wantValues(t, res.Trailer(), "Cost", "12")
	}
	wantValues(t, shared.Header(), "Shelf", "7")
}

func TestAnErrorsMetadataIsReplayedUnlessAnotherServerSentIt(t *testing.T) {
	own := connect.NewError(connect.CodeNotFound, errors.New("no lamps"))
	foreign := connect.NewWireError(connect.CodeNotFound, errors.New("no lamps"))
	for failure, want := range map[*connect.Error][]string{own: {"7"}, foreign: nil} {
		failure.Meta().Set("Shelf", "7")
		for _, protocol := range []connect.ClientOption{connect.WithProtoJSON(), connect.WithGRPC(), connect.WithGRPCWeb()} {
			client := serve(t, connect.NewUnaryHandler(procedure,
				func(context.Context, *request) (*response, error) { return nil, failure }, guarded()), protocol)
			for _, replayed := range [][]string{nil, {"true"}} {
				_, err := client.CallUnary(t.Context(), keyed())
				got, ok := errors.AsType[*connect.Error](err)
				if !ok || got.Error() != failure.Error() {
					t.Fatalf("got %v; want %v", err, failure)
				}
				wantValues(t, got.Meta(), "Shelf", want...)
				wantValues(t, got.Meta(), "Idempotent-Replayed", replayed...)
			}
		}
	}
}

func TestAHandlerThatDeclaresNoSideEffectsPasses(t *testing.T) {
	var runs atomic.Int32
	client := serve(t, connect.NewUnaryHandler(procedure, counting(&runs), guarded(), connect.WithIdempotency(connect.IdempotencyNoSideEffects)))
	must(client.CallUnary(t.Context(), keyed()))
	must(client.CallUnary(t.Context(), keyed()))
	if runs.Load() != 2 {
		t.Errorf("it ran %d times; want 2", runs.Load())
	}
}

// serveToCertificates returns a function that makes a client with a new certificate.
// TLS is set on the listener, so the http.Server shows no sign of it.
func serveToCertificates(t *testing.T, h http.Handler) func() *connect.Client[text, text] {
	server := httptest.NewUnstartedServer(h)
	server.TLS = &tls.Config{ClientAuth: tls.RequireAnyClientCert}
	server.StartTLS()
	t.Cleanup(server.Close)
	return func() *connect.Client[text, text] {
		key := ed25519.NewKeyFromSeed([]byte(rand.Text() + rand.Text())[:ed25519.SeedSize])
		certificate := must(x509.CreateCertificate(rand.Reader, new(x509.Certificate), new(x509.Certificate), key.Public(), key))
		transport := server.Client().Transport.(*http.Transport).Clone()
		transport.TLSClientConfig.Certificates = []tls.Certificate{{Certificate: [][]byte{certificate}, PrivateKey: key}}
		return connect.NewClient[text, text](&http.Client{Transport: transport}, server.URL+procedure)
	}
}

func wantCode(t *testing.T, client *connect.Client[text, text], req *request, want connect.Code) {
	t.Helper()
	_, err := client.CallUnary(t.Context(), req)
	if err == nil || connect.CodeOf(err) != want {
		t.Errorf("got %v; want %v", err, want)
	}
}

func TestAKeyIsBoundToTheClientsCertificate(t *testing.T) {
	var runs atomic.Int32
	newClient := serveToCertificates(t, onceconnect.Handler(connect.NewUnaryHandler(procedure, counting(&runs), guarded())))
	first := newClient()
	must(first.CallUnary(t.Context(), keyed()))
	wantCode(t, newClient(), keyed(), connect.CodeFailedPrecondition)
	must(first.CallUnary(t.Context(), keyed()))
	if runs.Load() != 1 {
		t.Errorf("it ran %d times; want 1", runs.Load())
	}
}

func TestAKeyIsBoundToTheHostIfThatIsACredential(t *testing.T) {
	client := serve(t, connect.NewUnaryHandler(procedure, counting(new(atomic.Int32)), guarded(onceconnect.CredentialHeaders("Host"))))
	must(client.CallUnary(t.Context(), keyed()))
	other := keyed()
	other.Header().Set("Host", "other.example")
	wantCode(t, client, other, connect.CodeFailedPrecondition)
}

func TestNothingRunsIfTheCallerIsHiddenFromTheInterceptor(t *testing.T) {
	var runs atomic.Int32
	bare := func(opts ...onceconnect.Option) http.Handler {
		return connect.NewUnaryHandler(procedure, counting(&runs), guarded(opts...))
	}
	wantCode(t, serveToCertificates(t, bare())(), keyed(), connect.CodeInternal)
	buyer := onceconnect.Scope(func(context.Context) string { return "buyer" })
	wantCode(t, serveBare(t, bare(buyer, onceconnect.CredentialHeaders("host"))), keyed(), connect.CodeInternal)
	if runs.Load() != 0 {
		t.Errorf("it ran %d times", runs.Load())
	}
	must(serveToCertificates(t, bare(buyer))().CallUnary(t.Context(), keyed()))
}

// losing hangs up in place of its second response, which is on a reused connection.
func losing(next http.Handler) http.Handler {
	var requests atomic.Int32
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if requests.Add(1) == 2 {
			next.ServeHTTP(httptest.NewRecorder(), r)
			panic(http.ErrAbortHandler)
		}
		next.ServeHTTP(w, r)
	})
}

func TestARequestKeepsItsKeyOnlyWhileItIsInDoubt(t *testing.T) {
	client := serve(t, losing(connect.NewUnaryHandler(procedure, counting(new(atomic.Int32)), guarded())),
		connect.WithInterceptors(onceconnect.ClientInterceptor()))
	req := connect.NewRequest(wrapperspb.String("lamp"))
	var got []string
	for range 4 {
		res, err := client.CallUnary(t.Context(), req)
		if errors.Is(err, onceward.ErrInDoubt) {
			got = append(got, "in doubt")
		} else {
			got = append(got, must(res, err).Msg.GetValue())
		}
	}
	if want := []string{"1", "in doubt", "2", "3"}; !slices.Equal(got, want) {
		t.Errorf("got %q; want %q", got, want)
	}
}

func TestARequestStaysInDoubtWhenItsRetryCannotConnect(t *testing.T) {
	server := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) }))
	client := connect.NewClient[text, text](server.Client(), server.URL+procedure, connect.WithInterceptors(onceconnect.ClientInterceptor()))
	req := connect.NewRequest(wrapperspb.String("lamp"))
	_, lost := client.CallUnary(t.Context(), req)
	server.Close()
	_, retried := client.CallUnary(t.Context(), req)
	if !errors.Is(lost, onceward.ErrInDoubt) || !errors.Is(retried, onceward.ErrInDoubt) {
		t.Errorf("got %v, and then %v; want both in doubt", lost, retried)
	}
}

func TestTheClientsKeyDoesNotMakeNetHTTPResend(t *testing.T) {
	var runs atomic.Int32
	client := serve(t, losing(connect.NewUnaryHandler(procedure, counting(&runs))), connect.WithInterceptors(onceconnect.ClientInterceptor()))
	must(client.CallUnary(t.Context(), connect.NewRequest(new(text))))
	wantCode(t, client, connect.NewRequest(wrapperspb.String("lamp")), connect.CodeUnavailable)
	if runs.Load() != 2 {
		t.Errorf("two calls ran an unguarded handler %d times", runs.Load())
	}
}

func TestAReconcilerCanAnswerWithAnError(t *testing.T) {
	reconcile := onceward.Reconcile(func(_ context.Context, e onceward.Entry) (onceward.Verdict, error) {
		if method, key, _ := onceconnect.ParseCall(e); method != procedure || key != "lamp" {
			t.Errorf("the call is %q with the key %q", method, key)
		}
		return onceconnect.Failed(connect.NewError(connect.CodeNotFound, errors.New("no lamps"))), nil
	})
	field := onceconnect.KeyField("value")
	client := serve(t, connect.NewUnaryHandler(procedure,
		func(context.Context, *request) (*response, error) { return nil, context.DeadlineExceeded },
		guarded(field, onceconnect.OnDoubt(reconcile))), connect.WithInterceptors(onceconnect.ClientInterceptor(field)))
	wantCode(t, client, connect.NewRequest(wrapperspb.String("lamp")), connect.CodeDeadlineExceeded)
	wantCode(t, client, connect.NewRequest(wrapperspb.String("lamp")), connect.CodeNotFound)
}
