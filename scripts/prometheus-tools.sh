#!/usr/bin/env bash
# Unpacks Debian's Prometheus exporter for PostgreSQL and promtool, once, and prints their folder.
# Installing the packages would also start them as services.
set -euo pipefail
umask 022

if [ "$(id -u)" = 0 ]; then cache=/var/cache; else cache=${XDG_CACHE_HOME:-$HOME/.cache}; fi
prefix=$cache/tidemark/prometheus

mkdir -p "$cache/tidemark"
exec 9>"$prefix.lock"
flock 9

if [ ! -d "$prefix" ]; then
	echo "Unpacking Debian's Prometheus tools into $prefix" >&2
	work=$(mktemp -d "$prefix.XXXXXX")
	trap 'rm -rf "$work"' EXIT
	chmod 755 "$work"
	cd "$work"

	# Later releases have promtool in a package of its own.
	promtool=$(apt-cache show promtool >/dev/null 2>&1 && echo promtool || echo prometheus)
	apt-get -qq -o APT::Sandbox::User="$(id -un)" download prometheus-postgres-exporter "$promtool" >&2
	for package in *.deb; do dpkg-deb --extract "$package" files; done
	mv -T files "$prefix"
fi
echo "$prefix/usr/bin"
