#!/usr/bin/env bash
# Builds postgresql-<major>-tidemark for this machine's release, in the folder given.
set -euo pipefail
cd "$(dirname "$0")/.."
umask 022

destination=${1:?usage: make-deb.sh FOLDER}
major=$(make -s print-PG_MAJOR)
version=$(make -s print-TIDEMARK_VERSION)
pkglibdir=$(make -s print-pkglibdir)
package=postgresql-$major-tidemark

if [ "$pkglibdir" != "/usr/lib/postgresql/$major/lib" ]; then
	echo "A package needs a packaged PostgreSQL, and PG_CONFIG names one in $pkglibdir." >&2
	exit 1
fi

work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
tree=$work/debian/$package
binaries=("$tree$pkglibdir/tidemark.so" "$tree$pkglibdir/tidemark-connector")

make -s -j"$(nproc)" install DESTDIR="$tree"
strip --strip-unneeded "${binaries[@]}"
chmod 644 "${binaries[0]}"
install -D -m 644 LICENSE "$tree/usr/share/doc/$package/copyright"
find . \( -path ./README.md -o -path './docs/*.md' -o -path './prometheus/*' \) \
	-exec cp --parents --no-preserve=mode -t "$tree/usr/share/doc/$package" {} +

# dpkg-shlibdeps insists on the layout of a source package.
mkdir "$tree/DEBIAN"
touch "$work/debian/control"
libraries=$(cd "$work" && dpkg-shlibdeps -O --warnings=0 "${binaries[@]}")

cat >"$tree/DEBIAN/control" <<CONTROL
Package: $package
Version: $version-1
Architecture: $(dpkg --print-architecture)
Maintainer: ${DEBFULLNAME:-The tidemark authors}${DEBEMAIL:+ <$DEBEMAIL>}
Installed-Size: $(du -sk "$tree/usr" | cut -f1)
Depends: postgresql-$major, ${libraries#shlibs:Depends=}
Recommends: ca-certificates, postgresql-$major-cron
Section: database
Priority: optional
Description: keeps tables in step between SQL Server and PostgreSQL
 A PostgreSQL extension that copies new and changed rows between databases,
 committing each batch with its checkpoint, and works off queue tables.
 Schedules need pg_cron.
CONTROL

mkdir -p "$destination"
dpkg-deb --root-owner-group --build "$tree" "$destination"
