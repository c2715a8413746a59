#!/usr/bin/env bash
# Installs a major version of PostgreSQL from conda-forge, once, and prints its pg_config:
#
#     make test PG_CONFIG=$(scripts/conda-postgres.sh 18)
set -euo pipefail
umask 022

major=${1:?usage: conda-postgres.sh MAJOR}

# Root's servers run as "nobody", who cannot enter root's home.
if [ "$(id -u)" = 0 ]; then cache=/var/cache; else cache=${XDG_CACHE_HOME:-$HOME/.cache}; fi
prefix=$cache/tidemark/postgresql-$major

if [ ! -x "$prefix/bin/pg_config" ]; then
	if ! command -v micromamba >/dev/null; then
		echo "PostgreSQL $major comes from conda-forge, and micromamba is not on the PATH." >&2
		exit 1
	fi
	echo "Installing PostgreSQL $major from conda-forge into $prefix" >&2
	micromamba create --quiet --yes --prefix "$prefix" --override-channels --channel conda-forge \
		"postgresql=$major" >&2
fi
echo "$prefix/bin/pg_config"
