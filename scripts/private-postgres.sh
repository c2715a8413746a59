#!/usr/bin/env bash
# Copies the PostgreSQL installation of $PG_CONFIG, without tidemark, under the folder given.
# PostgreSQL finds its files relative to its programs, so "make install DESTDIR=<folder>" then
# installs into the copy, and the machine's own installation stays as it was.
set -euo pipefail
umask 022

root=${1:?usage: private-postgres.sh FOLDER}
pg_config=${PG_CONFIG:-pg_config}
bindir=$("$pg_config" --bindir)

# The programs follow links to find where they live, so they are real copies; the rest is linked.
mkdir -p "$root$bindir"
cp -L "$bindir"/{postgres,initdb,psql,pgbench,vacuumdb,pg_*} "$root$bindir/"
for folder in "$("$pg_config" --pkglibdir)" "$("$pg_config" --sharedir)"; do
	mkdir -p "$root$folder"
	cp -Rs "$folder/." "$root$folder/"
	find "$root$folder" -name 'tidemark*' -type l -delete
done

relocated() {
	[ "$("$root$bindir/pg_config" --sharedir)" -ef "$root$("$pg_config" --sharedir)" ]
}

# conda writes its folder into the programs at install time, which defeats that search. It leaves
# zeros after each path, so the copies have room for a longer one.
if ! relocated; then
	for option in --pkglibdir --sharedir; do
		ROOT=$root FOLDER=$("$pg_config" $option) perl -0777 -pi -e '
			my $room = "\0" x length $ENV{ROOT};
			s/\0\Q$ENV{FOLDER}\E$room(?=\0)/\0$ENV{ROOT}$ENV{FOLDER}/g' "$root$bindir"/*
	done
fi

if ! relocated; then
	echo "The PostgreSQL in $bindir does not work from a copy; name another with PG_CONFIG." >&2
	exit 1
fi
