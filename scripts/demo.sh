#!/usr/bin/env bash
# A tour of tidemark on two throwaway clusters. With --prompt, psql stays open at the end.
set -euo pipefail
cd "$(dirname "$0")/.."
umask 022

pg_config=${PG_CONFIG:-pg_config}
root=$(mktemp -d -t tidemark-demo-XXXXXX)
bindir=$root$("$pg_config" --bindir)

# PGHOST and its kin could lead psql to a real cluster.
for variable in "${!PG@}"; do
	[ "$variable" = PG_CONFIG ] || unset "$variable"
done

# PostgreSQL refuses to run as root.
as_server() (
	cd "$root"
	[ "$(id -u)" != 0 ] || set -- setpriv --reuid=nobody --regid="$(id -g nobody)" --clear-groups "$@"
	exec "$@"
)

clean_up() {
	trap '' INT TERM HUP
	for pid_file in "$root"/clusters/*/postmaster.pid; do
		[ ! -e "$pid_file" ] ||
			as_server "$bindir/pg_ctl" stop -s -m immediate -D "$(dirname "$pid_file")" || true
	done
	rm -rf "$root"
}
trap clean_up EXIT

# Usage: start_cluster NAME LISTEN_ADDRESS. Sets $port; another one is tried if it is taken.
start_cluster() {
	local data=$root/clusters/$1
	as_server "$bindir/initdb" -D "$data" -U postgres --auth-local=trust \
		--auth-host=scram-sha-256 --encoding=UTF8 --locale=C --no-sync >/dev/null
	for _ in 1 2 3 4 5; do
		port=$((15000 + RANDOM % 17000))
		if as_server "$bindir/pg_ctl" start -s -D "$data" -l "$data/server.log" \
			-o "-p $port -k '$data' -h '$2' -c timezone=UTC"; then
			"$bindir/psql" -Xq -h "$data" -p "$port" -U postgres -c "CREATE DATABASE $1"
			return
		fi
	done
	cat "$data/server.log" >&2
	return 1
}

echo "Building tidemark, and starting two clusters under $root ..."
chmod 755 "$root"
scripts/private-postgres.sh "$root"
make -s -j"$(nproc)" install DESTDIR="$root"
mkdir "$root/clusters"
[ "$(id -u)" != 0 ] || chown nobody "$root/clusters"

start_cluster shop 127.0.0.1
shop_port=$port
start_cluster warehouse ''

shop="host=$root/clusters/shop port=$shop_port dbname=shop user=postgres"
warehouse="host=$root/clusters/warehouse port=$port dbname=warehouse user=postgres"
psql=("$bindir/psql" -X -q -d "$warehouse" -v shop="$shop" -v warehouse="$warehouse")

"${psql[@]}" --echo-queries -P pager=off -P footer=off -v ON_ERROR_STOP=1 \
	-v shop_url="postgresql://127.0.0.1:$shop_port/shop" \
	-v password="$(od -An -N8 -tx8 /dev/urandom | tr -d ' ')" <scripts/demo.sql

if [ "${1:-}" = --prompt ]; then
	cat <<-'TEXT'
		You are in the warehouse. "\c :shop" goes to the source, and "\c :warehouse" comes back.
		"\q" ends the demo and removes both clusters.

	TEXT
	"${psql[@]}" -v QUIET=off
else
	echo 'Removing both clusters. "make demo PROMPT=1" leaves you at a psql prompt instead.'
fi
