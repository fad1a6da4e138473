package cli

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"os"
	"strings"

	"github.com/spf13/cobra"

	"github.com/onceward/onceward"
	"github.com/onceward/onceward/internal/operator/keys"
)

// verdictOptions are the flags that say what became of a key.
type verdictOptions struct {
	happened, didNotHappen bool
	correct                bool
	status                 int
	headers                []string
	body, bodyFile, result string
	reply, replyFile       string
	code, message          string
}

func newKeysResolveCommand(shared *keysOptions) *cobra.Command {
	o, v := &changeOptions{keysOptions: shared}, &verdictOptions{}
	cmd := &cobra.Command{
		Use:   "resolve {KEY... | --all} {--happened | --did-not-happen}",
		Short: "Say what became of keys in doubt",
		Long: `Say what became of keys in doubt, after you have looked in the system that does
the work.

With --did-not-happen, the next retry runs. Use it only once the first attempt
can no longer finish. With --happened, retries get the response that you give,
or for a Go function its result. For a gRPC or Connect call they get a reply,
which you write in protobuf's JSON form, or an error with a code and a message.

With --correct, the verdict replaces an earlier --happened that was wrong.`,
		Example: `  onceward keys resolve order-42 --did-not-happen
  onceward keys resolve order-42 --happened --status 201 --body '{"id":7}'
  onceward keys resolve order-43 --happened --reply '{"orderId":"7"}'
  onceward keys resolve order-44 --happened --code FAILED_PRECONDITION --message 'out of stock'
  onceward keys resolve inv-9 --name charge --happened --result '"ch_123"'
  onceward keys resolve inv-9 --name charge --correct --happened --result '"ch_124"'
  onceward keys resolve --all --older-than 1h --did-not-happen --dry-run`,
		RunE: func(cmd *cobra.Command, args []string) error {
			change, err := v.change(cmd)
			if err != nil {
				return err
			}
			switch {
			case v.correct && o.all:
				return usageError("--correct takes keys, and does not go with --all")
			case o.all && v.givesReply(cmd) && (o.filter.Method == "" || strings.HasSuffix(o.filter.Method, "/")):
				return usageError("one reply cannot suit every method: with --all, name one with --method")
			case v.correct:
				change = keys.Correction(change)
			case o.all:
				o.filter.State = onceward.StateInDoubt
			}
			for _, warning := range change.Warnings() {
				cmd.PrintErrf("Warning: %s If that is a slip, give the verdict again with --correct.\n", warning)
			}
			return o.change(cmd, args, change, "resolved")
		},
	}
	o.addFlags(cmd)
	o.addForceFlag(cmd)
	flags := cmd.Flags()
	flags.BoolVar(&v.didNotHappen, "did-not-happen", false, "the action did not take place: the next retry runs")
	flags.BoolVar(&v.happened, "happened", false, "the action took place: retries get --status and --body, --reply, --code or --result")
	flags.BoolVar(&v.correct, "correct", false, "replace the verdict of a key that was resolved with --happened")
	flags.IntVar(&v.status, "status", 0, "HTTP status `CODE` of the response")
	flags.StringArrayVar(&v.headers, "header", nil, "header of the response, as `'NAME: VALUE'`; can be repeated")
	flags.StringVar(&v.body, "body", "", "`TEXT` of the response's body")
	flags.StringVar(&v.bodyFile, "body-file", "", "`FILE` with the response's body; - is standard input")
	flags.StringVar(&v.result, "result", "", "result of a Go function, as `JSON`")
	flags.StringVar(&v.reply, "reply", "", "reply of an RPC, as protobuf `JSON`")
	flags.StringVar(&v.replyFile, "reply-file", "", "`FILE` with that reply; - is standard input")
	flags.StringVar(&v.code, "code", "", "status `CODE` of an RPC that failed, such as NOT_FOUND or 5")
	flags.StringVar(&v.message, "message", "", "`TEXT` of that status")
	cmd.MarkFlagsMutuallyExclusive("body", "body-file")
	cmd.MarkFlagsMutuallyExclusive("reply", "reply-file")
	return cmd
}

func (v *verdictOptions) change(cmd *cobra.Command) (keys.Change, error) {
	given := cmd.Flags().Changed
	response := given("status") || given("header") || given("body") || given("body-file")
	rpc := v.givesReply(cmd) || given("code") || given("message")
	switch {
	case v.happened == v.didNotHappen:
		return nil, usageError("give either --happened or --did-not-happen")
	case v.didNotHappen && (response || rpc || given("result")):
		return nil, usageError("--did-not-happen takes no response or result")
	case v.didNotHappen:
		return keys.DidNotHappen(), nil
	case rpc && (response || given("result")):
		return nil, usageError("--reply, --code and --message are for an RPC, and do not go with --status, --header, a body or --result")
	case rpc:
		return v.rpc(cmd)
	case response && given("result"):
		return nil, usageError("--result is for a function, and does not go with --status, --header or a body")
	case given("result"):
		change, err := keys.Returned([]byte(v.result))
		if err != nil {
			return nil, usageError("--result: %w", err)
		}
		return change, nil
	case given("status"):
		return v.response(cmd)
	default:
		return nil, usageError("--happened needs --status for an HTTP request, --reply or --code for an RPC, or --result for a function")
	}
}

func (v *verdictOptions) response(cmd *cobra.Command) (keys.Change, error) {
	header := http.Header{}
	for _, line := range v.headers {
		name, value, ok := strings.Cut(line, ":")
		if !ok {
			return nil, usageError("--header %q: write it as 'NAME: VALUE'", line)
		}
		header.Add(name, strings.Trim(value, " \t"))
	}
	body := []byte(v.body)
	if cmd.Flags().Changed("body-file") {
		var err error
		if body, err = readBody(cmd.Context(), v.bodyFile, cmd.InOrStdin()); err != nil {
			return nil, fmt.Errorf("--body-file: %w", err)
		}
	}
	change, err := keys.Responded(v.status, header, body)
	if err != nil {
		return nil, usageError("%w", err)
	}
	return change, nil
}

func (v *verdictOptions) givesReply(cmd *cobra.Command) bool {
	return cmd.Flags().Changed("reply") || cmd.Flags().Changed("reply-file")
}

func (v *verdictOptions) rpc(cmd *cobra.Command) (change keys.Change, err error) {
	given, reply := cmd.Flags().Changed, []byte(v.reply)
	if v.givesReply(cmd) == given("code") || given("message") && !given("code") {
		return nil, usageError("give either --reply for an RPC that succeeded, or --code and --message for one that failed")
	}
	if given("reply-file") {
		if reply, err = readBody(cmd.Context(), v.replyFile, cmd.InOrStdin()); err != nil {
			return nil, fmt.Errorf("--reply-file: %w", err)
		}
	}
	if given("code") {
		change, err = keys.Failed(v.code, v.message)
	} else {
		change, err = keys.Replied(reply)
	}
	if err != nil {
		return nil, usageError("%w", err)
	}
	return change, nil
}

func readBody(ctx context.Context, path string, stdin io.Reader) ([]byte, error) {
	source := stdin
	if path != "-" {
		f, err := os.Open(path)
		if err != nil {
			return nil, err
		}
		defer func() { _ = f.Close() }()
		source = f
	}
	body, err := io.ReadAll(io.LimitReader(interruptible{ctx, source}, onceward.MaxResult+1))
	if len(body) > onceward.MaxResult {
		return nil, fmt.Errorf("the body is over the limit of %d MiB", onceward.MaxResult>>20)
	}
	return body, err
}
