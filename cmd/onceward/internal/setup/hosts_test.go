package setup

import (
	"io"
	"strings"
	"testing"
)

func TestTwoUpstreamsCannotShareKeysThatLeaveTheHostOut(t *testing.T) {
	const other, hook = "upstream: 'http://127.0.0.1:2'", "webhook: /hooks=json:id"
	for _, c := range []struct{ top, route, want string }{
		{"ignore-host: true", other, "p.yaml:3: with ignore-host, this route shares its keys with /,"},
		{hook, other, "p.yaml:3: this route shares the ids of the webhook /hooks with /,"},
		{"ignore-host: true", other + ", name: b", ""},
		{"ignore-host: true", "ttl: 1h", ""},
		{hook + "+header:Host", other, ""},
		{"ttl: 1h", other, ""},
	} {
		err := Check(t.Context(), sourceOf(t, up+c.top+"\nroutes: [{host: b.example, path: /, "+c.route+"}]\n"), io.Discard)
		if (err != nil) != (c.want != "") || (err != nil && !strings.HasPrefix(err.Error(), c.want)) {
			t.Errorf("%+v: got %v", c, err)
		}
	}
}
