package testserver

import (
	"path/filepath"
	"strings"
	"testing"
	"time"
)

// withEpmd runs Erlang's port mapper, $1, and becomes the broker, $2. The broker
// holds a pipe open, so that however it ends, the port mapper follows.
const withEpmd = `rm -f alive && mkfifo alive || exit
{ "$1" -address "$ERL_EPMD_ADDRESS" -port "$ERL_EPMD_PORT" & cat alive; kill $!; } &
exec "$2" 9>alive`

// RabbitMQ starts a RabbitMQ node with lines of rabbitmq.conf, such as
// "consumer_timeout = 1000". The user and the password are both "guest".
func RabbitMQ(tb testing.TB, confLines ...string) *Server {
	tb.Helper()
	program, epmd := rabbitPrograms(tb)
	s := Start(tb, Spec{
		Program: "sh", Package: "dash", ExtraPorts: 1, Ready: "Server startup complete",
		StartTime: 4 * time.Minute, // Erlang is very slow to boot on busy cores
		Args: func(s *Server) []string {
			conf := append([]string{"listeners.tcp.1 = " + s.Addr}, confLines...)
			s.WriteFile("rabbitmq.conf", strings.Join(conf, "\n")+"\n")
			s.WriteFile("plugins", "[].\n")
			return []string{"-c", withEpmd, "sh", epmd, program}
		},
		Env: func(s *Server) []string {
			return []string{
				"HOME=" + s.Dir,
				"PATH=" + filepath.Dir(epmd) + ":/usr/bin:/bin", // erl is beside epmd
				"ERL_EPMD_ADDRESS=" + loopback,
				"ERL_EPMD_PORT=" + freePorts(tb, 1)[0], // on a restart, the last one may not be free yet
				// These also reach the short-lived nodes that the broker starts.
				"ERL_FLAGS=-noinput -start_epmd false -kernel inet_dist_use_interface {127,0,0,1}",
				// A consumer_timeout is checked at each tick, by default once a minute.
				"RABBITMQ_SERVER_ADDITIONAL_ERL_ARGS=-rabbit channel_tick_interval 200 +sbwt none +sbwtdcpu none +sbwtdio none",
				"RABBITMQ_ALLOW_INPUT=true",      // the script then execs the broker, in place of forking it
				"RABBITMQ_SCHEDULER_BIND_TYPE=u", // the cores are shared
				"RABBITMQ_NODENAME=t@localhost",
				"RABBITMQ_DIST_PORT=" + s.ExtraPorts[0],
				"RABBITMQ_CONF_ENV_FILE=" + s.path("none"),
				"RABBITMQ_ADVANCED_CONFIG_FILE=" + s.path("none.config"),
				"RABBITMQ_CONFIG_FILE=" + s.path("rabbitmq.conf"),
				"RABBITMQ_ENABLED_PLUGINS_FILE=" + s.path("plugins"),
				"RABBITMQ_MNESIA_BASE=" + s.path("db"),
				"RABBITMQ_PID_FILE=" + s.path("pid"),
				"RABBITMQ_LOG_BASE=" + s.path("log"),
				"RABBITMQ_LOGS=-",
			}
		},
	})
	s.URL = "amqp://guest:guest@" + s.Addr + "/"
	return s
}

// rabbitPrograms takes the broker that scripts/test installs, or else the system's.
// It passes over their wrappers, which run in the installation's folder, or its own node.
func rabbitPrograms(tb testing.TB) (server, epmd string) {
	tb.Helper()
	const pkg = "rabbitmq-server"
	wrapper := find(tb, pkg, append(installed(tb, pkg), pkg, "/usr/sbin/"+pkg))
	bin := filepath.Dir(wrapper)
	server = find(tb, pkg, []string{filepath.Join(bin, "../lib/rabbitmq/sbin", pkg), filepath.Join(bin, "../lib/rabbitmq/bin", pkg), wrapper})
	return server, find(tb, pkg, []string{filepath.Join(bin, "epmd"), "epmd"})
}
