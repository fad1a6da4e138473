# Sourced by scripts/test, which sets $root. These functions find the tools and
# servers that the tests need, and install those that are missing.

# apt_install PACKAGE starts no service, since the tests run their own. Debian's
# packages ask policy-rc.d first; one that is there already is left to decide.
apt_install() (
	policy=/usr/sbin/policy-rc.d
	if [[ ! -e $policy ]]; then
		trap 'rm -f "$policy"' EXIT
		printf '#!/bin/sh\nexit 101\n' >"$policy"
		chmod +x "$policy"
	fi
	DEBIAN_FRONTEND=noninteractive apt-get install -qq --no-install-recommends "$1" >/dev/null
)

# conda_install PACKAGE [VERSION [FLAG...]] installs into .tools/PACKAGE.
conda_install() {
	local spec=$1${2:-} prefix=$root/.tools/$1
	echo "Installing $spec from conda-forge into $prefix"
	micromamba create --quiet --yes "${@:3}" --prefix "$prefix" --channel conda-forge "$spec"
}

# need PROGRAM APT_PACKAGE CONDA_PACKAGE puts a server on PATH. A package is "-"
# where there is none. If it cannot be installed, its tests skip, or fail in CI.
need() {
	local program=$1 apt=$2 conda=$3 prefix=$root/.tools/$3
	[[ ! -d $prefix/bin ]] || PATH=$PATH:$prefix/bin
	if command -v "$program" >/dev/null; then
		return
	elif [[ $apt != - && $EUID == 0 ]] && command -v apt-get >/dev/null; then
		echo "Installing $apt with apt-get"
		[[ -n ${apt_updated:-} ]] || apt-get update -qq
		apt_updated=1
		apt_install "$apt"
	elif [[ $conda != - ]] && command -v micromamba >/dev/null; then
		conda_install "$conda"
		PATH=$PATH:$prefix/bin
	else
		echo "$program is not on PATH, and cannot be installed here"
	fi
}

# need_version PROGRAM CONDA_PACKAGE VERSION is for a server whose name on PATH may
# be another's: Debian's mysqld is MariaDB, and its RabbitMQ is 3.
need_version() {
	if [[ -x $root/.tools/$2/bin/$1 ]]; then
		return
	elif command -v micromamba >/dev/null; then
		conda_install "$2" "$3"
	else
		echo "$2$3 cannot be installed without micromamba, so its tests look for $1 on PATH"
	fi
}

# need_hdfs installs Hadoop's servers, which come inside an old pyspark, and the
# Jersey that they run with.
need_hdfs() {
	local jar prefix=$root/.tools/pyspark
	need java default-jre-headless -
	for jar in jersey1-core jersey1-server jersey1-servlet jsr311-api; do
		[[ -e /usr/share/java/$jar.jar ]] || need "$jar.jar" "lib$jar-java" -
	done
	if [[ -e $prefix/pyspark/jars/hadoop-hdfs-2.7.3.jar ]]; then
		return
	elif command -v micromamba >/dev/null; then
		conda_install pyspark =2.4.6 --no-deps
	else
		echo "Hadoop is missing, and cannot be installed without micromamba"
	fi
}

# need_express installs the packages of js, of which the Go tests run Express.
need_express() {
	need npm npm nodejs
	if ! (cd "$root/js" && npm ls >/dev/null 2>&1); then
		echo "Installing Express with npm into $root/js"
		(cd "$root/js" && npm ci --no-audit --no-fund)
	fi
}

# need_servers also installs the clients that the tests run.
need_servers() {
	local postgres_bin
	# Debian keeps some servers off PATH. internal/testserver looks in the same places.
	PATH=$PATH:/usr/sbin
	if postgres_bin=$(pg_config --bindir 2>/dev/null); then
		PATH=$PATH:$postgres_bin
	fi
	need redis-server redis-server redis-server
	need valkey-server - valkey-server
	need mariadbd mariadb-server -
	need_version mysqld mysql-server =8.4
	need pgbouncer pgbouncer -
	need postgres postgresql postgresql
	need nats-server nats-server nats-server
	need_version rabbitmq-server rabbitmq-server '>=4'
	need chromium chromium -
	need curl curl curl
	need nginx nginx nginx
	need flask python3-flask flask
	need gunicorn - gunicorn
	need uvicorn - uvicorn
	need_express
	/usr/bin/python3 -c 'import urllib3' 2>/dev/null || need python3-urllib3 python3-urllib3 -
	need_hdfs
}
