#!/bin/sh
# Builds one .deb and one .rpm from the same files. Run it as `make packages`, on Debian or Ubuntu.
#   PYTHON   a Python 3.11 or later that has pip
#   RELEASE  the number after the version, by default 1
#   DIST     where the packages go, by default dist
set -eu
umask 022
SOURCE=$(CDPATH='' cd -- "$(dirname -- "$0")/.." && pwd)
HERE=$SOURCE/packaging
PYTHON=${PYTHON:-python3} RELEASE=${RELEASE:-1} DIST=${DIST:-$SOURCE/dist}
VERSION=$(sed -n 's/^__version__ = "\(.*\)"/\1/p' "$SOURCE/janitor/__init__.py")
# debian/control and janitor.spec name the same versions.
PYTHONS='python3.12 python3.11 python3.13 python3.14'
MACHINE=$(uname -m)

work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
root=$work/root
program=$root/usr/lib/janitor
documents=$root/usr/share/doc/janitor
installer=$root/usr/share/janitor/packaging/installer

die() {
    echo "$*" >&2
    exit 1
}

put() { install -D -m "${3:-0644}" "$1" "$2"; }

require_tools() {
    command -v dpkg-deb >/dev/null || die "The packages are built on Debian or Ubuntu."
    ! { command -v rpmbuild && command -v strip; } >/dev/null || return 0
    [ "$(id -u)" = 0 ] || die "First run: sudo apt-get install rpm binutils"
    apt-get update -qq
    DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends rpm binutils
}

# Takes a Python's name, a file of requirements and a directory. The wheels run on glibc 2.28.
install_wheels() {
    "$PYTHON" -m pip install --quiet --disable-pip-version-check --root-user-action ignore \
        --require-hashes --no-deps --no-compile --only-binary :all: \
        --platform "manylinux_2_28_$MACHINE" --platform "manylinux2014_$MACHINE" \
        --python-version "${1#python}" --requirement "$2" --target "$3"
}

gather_libraries() {
    install_wheels python3.11 "$HERE/requirements.lock" "$program/lib"
    rm -rf "${program:?}/lib/bin"
    # msgspec's extension is for one Python only, but those for several can lie side by side.
    sed -n '/^msgspec==/,/[^\\]$/p' "$HERE/requirements.lock" >"$work/msgspec.lock"
    for python in $PYTHONS; do
        install_wheels "$python" "$work/msgspec.lock" "$work/$python"
        cp "$work/$python"/msgspec/*.so "$program/lib/msgspec/"
    done
    cp -r "$SOURCE/janitor" "$program/lib/"
}

# Takes the directory into which bindings were installed, and a directory for them alone.
set_apart() (
    mkdir "$2"
    cd "$1"
    mv htcondor2 classad2 htcondor.libs htcondor-*.dist-info "$2/"
    # janitor does not use the other versions of the Python interface.
    rm -rf htcondor classad classad3 "$2"/htcondor.libs/libboost_* "$2"/htcondor.libs/lib_wheel-*
)

# They are kept apart from the libraries, so that the host's bindings can be used in their place.
gather_bindings() (
    set_apart "$program/lib" "$program/bindings"
    install_wheels python3.11 "$HERE/old-bindings.lock" "$work/old-bindings"
    set_apart "$work/old-bindings" "$program/bindings/for-old-schedds"
    cd "$program/bindings/for-old-schedds"
    # Debugging symbols would make the packages five times as large.
    strip --strip-unneeded ./*2/*.so htcondor.libs/libcondor_utils* htcondor.libs/libclassad* \
        "$program"/lib/msgspec/*.so
    # Many files are the same in both versions.
    find . -type f -size +0 | while IFS= read -r file; do
        ! cmp -s "$file" "../$file" || ln -sfr "../$file" "$file"
    done
)

gather_licences() {
    put "$HERE/copyright" "$documents/copyright"
    for library in "$program"/lib/*.dist-info; do
        target=$documents/licenses/$(basename "$library" .dist-info)
        mkdir -p "$target"
        find "$library" -type f \( -iname 'LICEN[CS]E*' -o -iname 'COPYING*' -o -iname 'NOTICE*' \) \
            -exec mv -t "$target" {} +
        [ -n "$(ls "$target")" ] || die "$library has no licence."
    done
    for library in "$program"/bindings/htcondor.libs/* "$program"/bindings/*/htcondor.libs/*; do
        name=$(basename "$library" | sed 's/[-_][0-9][0-9a-f_]*[-.].*//; s/-[0-9a-f]\{8\}.*//')
        grep -qw -- "$name" "$HERE/copyright" || die "packaging/copyright does not name $name."
    done
    for licence in Apache-2.0 LGPL-2.1 LGPL-3 GPL-3; do
        put "/usr/share/common-licenses/$licence" "$documents/licenses/bindings/$licence"
    done
}

janitor() { PYTHONPATH=$program/lib "$PYTHON" -B -S -P -m janitor "$@"; }

gather_the_rest() {
    sed "s/@PYTHONS@/$PYTHONS/g" "$HERE/python.sh" | put /dev/stdin "$program/bin/python" 0755
    put "$HERE/janitor.sh" "$root/usr/bin/janitor" 0755
    ln -s ../../../bin/janitor "$program/bin/janitor"
    put "$HERE/installer/setup.sh" "$root/usr/sbin/janitor-setup" 0755
    put "$HERE/installer/package.sh" "$installer/package.sh" 0755
    put "$HERE/installer/common.sh" "$installer/common.sh"
    put "$HERE/installer/janitor_audit_log.cil" "$installer/janitor_audit_log.cil"
    for unit in janitor.service janitor@.service; do
        put "$SOURCE/systemd/$unit" "$root/usr/lib/systemd/system/$unit"
    done
    cp -r "$SOURCE/config" "$root/usr/share/janitor/"
    put "$SOURCE/config/janitor.toml" "$root/etc/janitor/janitor.toml"
    put "$SOURCE/config/logrotate" "$root/etc/logrotate.d/janitor"
    cp -r "$SOURCE/README.md" "$SOURCE/CHANGELOG.md" "$SOURCE/docs" "$documents/"
    janitor manual >"$work/janitor.8"
    gzip -9n <"$work/janitor.8" | put /dev/stdin "$root/usr/share/man/man8/janitor.8.gz"
    ln -s janitor.8.gz "$root/usr/share/man/man8/janitor-setup.8.gz"
    for place in bash:bash-completion/completions/janitor zsh:zsh/site-functions/_janitor \
        fish:fish/vendor_completions.d/janitor.fish; do
        janitor completion "${place%:*}" >"$work/completion"
        put "$work/completion" "$root/usr/share/${place#*:}"
    done
    find "$root" -name __pycache__ -prune -exec rm -rf {} +
    find "$program/lib" "$program/bindings" -type f -exec chmod 0644 {} +
    grep -rlZ --include='*.py' '^#!/usr/bin/python3' "$program/bindings" | xargs -0r chmod 0755
    find "$root" -type d -empty -delete
    chmod -R u+w,go+rX,go-w "$root"
}

build_rpm() {
    rpmbuild -bb --quiet --define "_topdir $work/rpm" --define "payload $root" \
        --define "janitor_version $VERSION" --define "janitor_release $RELEASE" \
        --define "janitor_date $(LC_ALL=C date -u '+%a %b %d %Y')" "$HERE/janitor.spec"
    mv "$work"/rpm/RPMS/*/*.rpm "$DIST/"
}

# This changes the files, so it comes after the .rpm.
build_deb() {
    architecture=$(dpkg --print-architecture)
    mv "$root/usr/share/zsh/site-functions" "$root/usr/share/zsh/vendor-completions"
    put "$HERE/debian/lintian-overrides" "$root/usr/share/lintian/overrides/janitor"
    printf 'janitor (%s) unstable; urgency=medium\n\n  * See CHANGELOG.md.\n\n -- %s  %s\n' \
        "$VERSION-$RELEASE" "$(sed -n 's/^Maintainer: //p' "$HERE/debian/control")" "$(date -R)" |
        gzip -9n | put /dev/stdin "$documents/changelog.Debian.gz"
    size=$(du -sk "$root" | cut -f1)
    (cd "$root" && find usr -type f -exec md5sum {} + | sort -k2) >"$work/md5sums"
    put "$work/md5sums" "$root/DEBIAN/md5sums"
    put "$HERE/debian/conffiles" "$root/DEBIAN/conffiles"
    for script in preinst postinst prerm postrm; do
        put "$HERE/debian/$script" "$root/DEBIAN/$script" 0755
    done
    sed "s/@VERSION@/$VERSION-$RELEASE/; s/@ARCHITECTURE@/$architecture/; s/@SIZE@/$size/" \
        "$HERE/debian/control" >"$root/DEBIAN/control"
    dpkg-deb --root-owner-group -Zxz --build "$root" \
        "$DIST/janitor_$VERSION-${RELEASE}_$architecture.deb" >/dev/null
}

require_tools
gather_libraries
gather_bindings
gather_licences
gather_the_rest
mkdir -p "$DIST"
rm -f "$DIST"/janitor_*.deb "$DIST"/janitor-*.rpm
build_rpm
build_deb
ls "$DIST"/janitor_*.deb "$DIST"/janitor-*.rpm
