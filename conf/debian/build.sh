#!/usr/bin/env bash
# build.sh BUILD OUTPUT compiles in the first folder, and leaves Debian packages in the second.
set -euo pipefail
umask 022
here=$(dirname "$(realpath "$0")")
source=$(realpath "$here/../..")
build=$(realpath -m "$1")
output=$(realpath -m "$2")
stage=$(mktemp -d)
trap 'rm -rf "$stage"' EXIT
debian=$stage/metricd/debian

# Shows a command's output only if it fails.
quietly() {
    "$@" >"$stage/log" 2>&1 || { tail -n 40 "$stage/log" >&2 && return 1; }
}

flags() {
    (cd "$source" && DEB_BUILD_MAINT_OPTIONS=hardening=+all dpkg-buildflags --get "$1")
}

# The programs are off PATH, where PCP's may be. They find each other, and libmetric, from where they are.
CMAKE_GENERATOR=Ninja CFLAGS="$(flags CFLAGS) $(flags CPPFLAGS)" LDFLAGS=$(flags LDFLAGS) \
    cmake -S "$source" -B "$build" --log-level=WARNING -DCMAKE_INSTALL_PREFIX=/usr \
    -DCMAKE_INSTALL_BINDIR=libexec/metricd -DCMAKE_INSTALL_LIBDIR="lib/$(dpkg-architecture -qDEB_HOST_MULTIARCH)" \
    -DMETRICD_SERVICES=ON -DMETRICD_UNIT_DIR=/lib/systemd/system >/dev/null
if [[ -t 1 ]]; then cmake --build "$build" -j "$(nproc)"; else quietly cmake --build "$build" -j "$(nproc)"; fi

mkdir -p "$debian" "$output"
cp -r "$here/." "$debian"
DESTDIR=$stage/metricd/installed quietly cmake --install "$build"
cat >"$debian/changelog" <<END
metricd ($(sed -n 's/^CMAKE_PROJECT_VERSION:STATIC=//p' "$build/CMakeCache.txt")) unstable; urgency=medium

  * Built from the source tree.

 -- $(sed -n 's/^Maintainer: //p' "$here/control")  $(date -R -d "@${SOURCE_DATE_EPOCH:-$(date +%s)}")
END
cd "$debian/.."
DEB_RULES_REQUIRES_ROOT=no quietly debian/rules binary

rm -f "$output"/*metric*.deb "$output"/debug/*metric*.deb
for package in "$stage"/*.deb; do
    if [[ $package == *-dbgsym_* ]]; then folder=$output/debug; else folder=$output && echo "$folder/${package##*/}"; fi
    install -D -m 644 -t "$folder" "$package"
done
