package telemetry

import (
	"fmt"
	"net/url"
	"os"
	"slices"
	"strconv"
	"strings"
)

// The SDK reads the variables. This file has those that it leaves to the program, and those
// whose wrong values it would take for a default, or crash on.

const exporterPrefix = "OTEL_EXPORTER_OTLP_"

// A destination is as much as the program must know of where spans go.
type destination struct {
	grpc  bool
	local bool // no endpoint is set, so it is the standard's default
}

// readDestination returns nil if tracing is off.
func readDestination() (*destination, error) {
	disabled, err := choice("OTEL_SDK_DISABLED", "true", "false")
	if disabled == "true" || err != nil {
		return nil, err
	}
	exporter, err := choice("OTEL_TRACES_EXPORTER", "otlp", "none")
	endpoint := inForce("ENDPOINT")
	if exporter == "none" || (exporter == "" && value(endpoint) == "") || err != nil {
		return nil, err
	}
	protocol := inForce("PROTOCOL")
	if v := value(protocol); !slices.Contains([]string{"", "http/protobuf", "http/json", "grpc"}, v) {
		return nil, fmt.Errorf("%s is %q: want http/protobuf, http/json or grpc", protocol, v)
	}
	d := &destination{grpc: value(protocol) == "grpc", local: value(endpoint) == ""}
	if !d.grpc && !d.local && !isHTTP(value(endpoint)) { // the value is not quoted, as it may hold a password
		return nil, fmt.Errorf("%s must be a URL such as http://collector:4318, with any credentials in %sHEADERS", endpoint, exporterPrefix)
	}
	if _, err := choice(inForce("COMPRESSION"), "gzip", "none"); err != nil {
		return nil, err
	}
	return d, checkBatching()
}

func value(name string) string { return strings.TrimSpace(os.Getenv(name)) }

// inForce names the exporter's variable for traces if that is set, and otherwise the one for all signals.
func inForce(suffix string) string {
	if name := exporterPrefix + "TRACES_" + suffix; value(name) != "" {
		return name
	}
	return exporterPrefix + suffix
}

// choice returns the variable's value in lower case, or nothing if it is unset.
func choice(name string, allowed ...string) (string, error) {
	v := strings.ToLower(value(name))
	if v != "" && !slices.Contains(allowed, v) {
		return "", fmt.Errorf("%s is %q: want %s", name, value(name), strings.Join(allowed, " or "))
	}
	return v, nil
}

func isHTTP(endpoint string) bool {
	u, err := url.Parse(endpoint)
	return err == nil && (u.Scheme == "http" || u.Scheme == "https") && u.Hostname() != "" && u.User == nil
}

// CheckPropagators fails if a format other than W3C's is asked for, which a Tracer goes on using.
// It allows baggage, since that header reaches the upstream like any other.
func CheckPropagators() error {
	const name = "OTEL_PROPAGATORS"
	switch v := value(name); strings.ToLower(strings.ReplaceAll(v, " ", "")) {
	case "", "tracecontext", "tracecontext,baggage", "baggage,tracecontext":
		return nil
	default:
		return fmt.Errorf("%s is %q: want tracecontext, with or without baggage", name, v)
	}
}

func checkBatching() error {
	for _, name := range []string{"OTEL_BSP_SCHEDULE_DELAY", "OTEL_BSP_EXPORT_TIMEOUT", "OTEL_BSP_MAX_QUEUE_SIZE", "OTEL_BSP_MAX_EXPORT_BATCH_SIZE"} {
		least := int64(1)
		if name == "OTEL_BSP_EXPORT_TIMEOUT" { // zero is no limit
			least = 0
		}
		v := os.Getenv(name)
		if n, err := strconv.ParseInt(v, 10, 32); v != "" && (err != nil || n < least) {
			return fmt.Errorf("%s is %q: want a whole number, of at least %d", name, v, least)
		}
	}
	return nil
}

// namesSet returns the names of the variables that are set, and that match.
func namesSet(match func(name string) bool) string {
	var names []string
	for _, variable := range os.Environ() {
		if name, v, _ := strings.Cut(variable, "="); v != "" && match(name) {
			names = append(names, name)
		}
	}
	slices.Sort(names)
	return strings.Join(names, " or ")
}

func isOfSampler(name string) bool { return strings.HasPrefix(name, "OTEL_TRACES_SAMPLER") }

func isOfTLS(name string) bool {
	return strings.HasPrefix(name, exporterPrefix) && (strings.HasSuffix(name, "_CERTIFICATE") || strings.HasSuffix(name, "_KEY"))
}
