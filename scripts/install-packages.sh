#!/usr/bin/env bash
# Installs the Debian or Ubuntu packages that are missing, and says which.
# Usage: install-packages.sh [build] [test] [bench] [lint] [package]
set -euo pipefail

pg_config=${PG_CONFIG:-pg_config}

as_root() {
	if [ "$(id -u)" = 0 ]; then "$@"; else sudo "$@"; fi
}

installed() {
	[ "$(dpkg-query --show --showformat='${db:Status-Status}' "$1" 2>/dev/null)" = installed ]
}

apt_get() {
	as_root env DEBIAN_FRONTEND=noninteractive apt-get -qq -o DPkg::Lock::Timeout=300 "$@"
}

refresh_lists() {
	[ -n "${refreshed:-}" ] || apt_get update
	refreshed=yes
}

install_missing() {
	local package missing=()
	for package; do
		installed "$package" || missing+=("$package")
	done
	[ ${#missing[@]} -gt 0 ] || return 0
	echo "Installing missing packages: ${missing[*]}"
	refresh_lists
	apt_get install -y --no-install-recommends "${missing[@]}" >/dev/null
}

# For packages that only some releases carry; the tests that need them are skipped otherwise.
install_if_offered() {
	installed "$1" && return 0
	if apt-cache show "$1" >/dev/null 2>&1; then install_missing "$1"; fi
}

# Prints the major version to use; nothing if pg_config belongs to a build outside the packages.
packaged_major() {
	local bindir
	bindir=$("$pg_config" --bindir 2>/dev/null) || bindir=
	case $bindir in
	/usr/lib/postgresql/*/bin) basename "$(dirname "$bindir")" ;;
	'') apt-cache depends postgresql | sed -n 's/.*Depends: postgresql-\([0-9]*\)$/\1/p' ;;
	esac
}

install_postgresql() {
	command -v "$pg_config" >/dev/null || refresh_lists
	major=$(packaged_major)
	[ -n "$major" ] || return 0
	if [ "$major" -lt 15 ]; then
		echo "tidemark needs PostgreSQL 15 or later, and this machine has $major." >&2
		echo "Install a newer one, and name it: make PG_CONFIG=/path/to/pg_config ..." >&2
		exit 1
	fi
	install_missing "postgresql-$major" "postgresql-server-dev-$major" libpq-dev
}

if ! command -v dpkg-query >/dev/null; then
	echo "Not Debian or Ubuntu, so no packages are installed; $0 lists what is needed." >&2
	exit 0
fi

major=
for purpose; do
	case $purpose in
	build)
		install_missing make gcc libc6-dev freetds-dev
		# The flavours of libcurl's headers conflict, and any of them will do.
		command -v curl-config >/dev/null || install_missing libcurl4-openssl-dev
		install_postgresql
		;;
	test)
		install_missing git openssl python3-psycopg2 python3-pytest python3-pytest-xdist python3-tds \
			python3-openssl freetds-bin pgbouncer libnss-wrapper locales
		[ -z "$major" ] || install_if_offered "postgresql-$major-cron"
		# Beside any other PostgreSQL, the tests need a packaged one: for "make deb", and for ICU.
		[ -n "$major" ] || (pg_config=/usr/bin/pg_config install_postgresql)
		;;
	bench) [ -z "$major" ] || install_missing "postgresql-$major-tds-fdw" "postgresql-$major-mimeo" pgcopydb ;;
	lint) install_missing clang-format clang-tidy flake8 mypy shellcheck ;;
	package) install_missing dpkg-dev ;;
	*)
		echo "usage: $0 [build] [test] [bench] [lint] [package]" >&2
		exit 2
		;;
	esac
done
