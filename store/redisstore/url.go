package redisstore

import (
	"cmp"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"net/url"
	"os"
	"strconv"
	"strings"
	"time"

	"github.com/redis/go-redis/v9"
)

// parseURL returns a client that has not yet connected, and the options that
// the URL sets.
func parseURL(raw string) (redis.UniversalClient, []Option, error) {
	u, query, err := splitURL(raw)
	if err != nil {
		return nil, nil, err
	}
	client, opts, err := interpret(u, query)
	if err != nil && strings.Contains(strings.ToLower(raw), "password") {
		// An unescaped "&" makes a parameter of the password's tail, and err may quote it.
		err = errors.New("a parameter is unknown or wrong; to see which, try the URL without its password parameter")
	}
	return client, opts, err
}

// splitURL quotes nothing in its errors: in a malformed URL, any part may be a
// piece of the password.
func splitURL(raw string) (*url.URL, url.Values, error) {
	malformed := errors.New("it is malformed; percent-encode any of / ? # @ % & ; in a password or a parameter")
	u, err := url.Parse(raw)
	if err != nil || strings.Contains(raw, "#") || strings.Contains(u.Path+u.RawQuery, "@") {
		return nil, nil, malformed
	}
	if u.Scheme != "redis" && u.Scheme != "rediss" || u.Hostname() == "" {
		return nil, nil, errors.New("it must start with redis:// or rediss:// and name a host")
	}
	query, err := url.ParseQuery(u.RawQuery)
	if err != nil {
		return nil, nil, malformed
	}
	for name, values := range query {
		if (len(values) > 1 && name != "addr") || (name == "db" && strings.Trim(u.Path, "/") != "") {
			return nil, nil, errors.New("it gives a parameter, or the database, twice")
		}
		if name != "password" && strings.Contains(strings.ToLower(values[0]), "password=") {
			return nil, nil, malformed
		}
	}
	return u, query, nil
}

// interpret takes the store's own parameters, and leaves the rest to go-redis.
func interpret(u *url.URL, query url.Values) (redis.UniversalClient, []Option, error) {
	take := func(name string) string {
		defer query.Del(name)
		return query.Get(name)
	}
	var opts []Option
	if query.Has("prefix") {
		opts = append(opts, Prefix(take("prefix")))
	}
	if query.Has("wait_replicas") || query.Has("wait_timeout") {
		n, err := strconv.Atoi(take("wait_replicas"))
		if err != nil {
			return nil, nil, errors.New("wait_replicas must be a number")
		}
		timeout, err := time.ParseDuration(cmp.Or(take("wait_timeout"), "1s"))
		if err != nil {
			return nil, nil, errors.New("wait_timeout must be a duration, such as 500ms")
		}
		opts = append(opts, WaitForReplicas(n, timeout))
	}
	cluster, err := strconv.ParseBool(cmp.Or(take("cluster"), "false"))
	if err != nil {
		return nil, nil, errors.New("cluster must be true or false")
	}
	for _, name := range []string{"read_only", "replica_only", "route_by_latency", "route_randomly"} {
		if query.Has(name) {
			return nil, nil, fmt.Errorf("%s is not allowed: the store never reads from replicas", name)
		}
	}
	files := tlsFiles{ca: take("tls_ca"), cert: take("tls_cert"), key: take("tls_key")}

	rest := *u
	rest.RawQuery = query.Encode()
	var client redis.UniversalClient
	switch {
	case cluster && strings.Trim(u.Path, "/0") != "":
		err = errors.New("a Cluster has only database 0")
	case cluster:
		client, err = newClusterClient(rest.String(), files)
	case query.Get("master_name") != "":
		client, err = newSentinelClient(rest.String(), files)
	default:
		client, err = newSingleClient(rest.String(), files)
	}
	return client, opts, err
}

func newSingleClient(url string, files tlsFiles) (redis.UniversalClient, error) {
	o, err := redis.ParseURL(url)
	if err != nil {
		return nil, err
	}
	if err := files.load(o.TLSConfig); err != nil {
		return nil, err
	}
	o.ContextTimeoutEnabled = true
	return redis.NewClient(o), nil
}

func newClusterClient(url string, files tlsFiles) (redis.UniversalClient, error) {
	o, err := redis.ParseClusterURL(url)
	if err != nil {
		return nil, err
	}
	if err := files.load(o.TLSConfig); err != nil {
		return nil, err
	}
	o.ContextTimeoutEnabled = true
	return redis.NewClusterClient(o), nil
}

func newSentinelClient(url string, files tlsFiles) (redis.UniversalClient, error) {
	o, err := redis.ParseFailoverURL(url)
	if err != nil {
		return nil, err
	}
	if err := files.load(o.TLSConfig); err != nil {
		return nil, err
	}
	o.ContextTimeoutEnabled = true
	return redis.NewFailoverClient(o), nil
}

// tlsFiles names PEM files: a private CA, and the client's certificate and key.
type tlsFiles struct{ ca, cert, key string }

func (f tlsFiles) load(into *tls.Config) error {
	if into == nil && f != (tlsFiles{}) {
		return errors.New("tls_ca, tls_cert and tls_key need rediss://")
	}
	if f.ca != "" {
		pem, err := os.ReadFile(f.ca)
		if err != nil {
			return fmt.Errorf("tls_ca: %w", err)
		}
		into.RootCAs = x509.NewCertPool()
		if !into.RootCAs.AppendCertsFromPEM(pem) {
			return fmt.Errorf("tls_ca: no PEM certificate in %q", f.ca)
		}
	}
	if f.cert != "" || f.key != "" {
		pair, err := tls.LoadX509KeyPair(f.cert, f.key)
		if err != nil {
			return fmt.Errorf("tls_cert and tls_key: %w", err)
		}
		into.Certificates = []tls.Certificate{pair}
	}
	return nil
}
