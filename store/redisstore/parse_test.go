package redisstore

import (
	"strings"
	"testing"
)

func TestBadURLNamesTheCauseAndNotThePassword(t *testing.T) {
	for url, want := range map[string]string{
		"redis://:s3cret%zz@127.0.0.1":                       "malformed",
		"redis://u:1/s3cret@127.0.0.1":                       "malformed",
		"redis://u:1?s3cret@127.0.0.1":                       "malformed",
		"redis://u:1#s3cret@127.0.0.1":                       "malformed",
		"redis://127.0.0.1?wait_replicas=1;s3cret":           "malformed",
		"redis://127.0.0.1?master_name=m&password=ab&s3cret": "unknown or wrong",
		"http://:s3cret@127.0.0.1":                           "redis://",
		"redis:s3cret":                                       "host",
		"redis://:s3cret@127.0.0.1?wait_replica=1":           "wait_replica",
		"redis://:s3cret@127.0.0.1?wait_timeout=1s":          "wait_replicas",
		"redis://127.0.0.1?wait_replicas=1&wait_timeout=0s":  "at least 1ms",
		"redis://127.0.0.1?wait_replicas=-1":                 "-1 replicas",
		"redis://127.0.0.1?prefix={a}":                       "prefix",
		"redis://127.0.0.1/1?cluster=true":                   "database 0",
		"redis://127.0.0.1?master_name=m&replica_only=true":  "replicas",
		"redis://127.0.0.1?tls_ca=ca.pem":                    "rediss://",
		"rediss://127.0.0.1?tls_ca=parse_test.go":            "no PEM",
	} {
		client, opts, err := parseURL(url)
		if err == nil {
			client.Close()
			_, err = newConfig(opts)
		}
		if err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "s3cret") {
			t.Errorf("%s: got %v, want an error with %q and no password", url, err, want)
		}
	}
}

func FuzzKeysRoundTripWithNoHashTag(f *testing.F) {
	f.Add("a:b", "{c}%3A +*\x00\xff")
	f.Fuzz(func(t *testing.T, name, key string) {
		c := &config{prefix: DefaultPrefix}
		joined := c.redisKey(name, key)
		gotName, gotKey, ok := c.splitKey(joined)
		if gotName != name || gotKey != key || ok != (name != "" && key != "") || strings.ContainsAny(joined, `{*?[\`) {
			t.Errorf("%q split into %q, %q, %t", joined, gotName, gotKey, ok)
		}
	})
}

func FuzzStoredValueIsNeverAbsent(f *testing.F) {
	f.Add("")
	f.Add(format + strings.Repeat("\x00", 25))
	f.Add(format + strings.Repeat("\x7f", 30))
	f.Fuzz(func(t *testing.T, value string) {
		if rec := decode("op", "k", []any{value, int64(1)}); rec.Version == 0 || rec.Age < 0 || rec.TTL < 0 {
			t.Errorf("decoded as %+v", rec)
		}
	})
}
