#!/bin/sh
# Installs or upgrades janitor and its service. Run it as `sudo make install`.
# From a wheel, from_wheel.py runs it with the wheel as its argument.
#   PYTHON         the interpreter; by default the first suitable one
#   BINDINGS       a version of the htcondor bindings, or "latest"; by default the one in use
#   CONDOR_CONFIG  HTCondor's configuration, if it is not in a standard place
set -eu
umask 022
SOURCE=$(CDPATH='' cd -- "$(dirname -- "$0")/../.." && pwd)
# shellcheck source=packaging/installer/common.sh
. "$SOURCE/packaging/installer/common.sh"
PACKAGE=${1:-$SOURCE}
# It has a wheel, long-term support, and the fix for HTCONDOR-2026-0001.
ADVISED_BINDINGS=25.0.14

# Prints the interpreter's real path, or fails and prints what is wrong with it.
vet_python() {
    command -v "$1" >/dev/null || { say "$1 was not found." && return 1; }
    "$1" -c 'import sys; sys.exit(sys.version_info < (3, 11))' 2>/dev/null ||
        { say "$1 is not Python 3.11 or later." && return 1; }
    "$1" -I - "$1" 2>&1 <<'PYTHON'
import os, sys

name, real = sys.argv[1], os.path.realpath(sys._base_executable)
for path in (real, os.path.realpath(sys.base_prefix)):
    if (path + "/").startswith(("/root/", "/home/", "/run/user/")):
        sys.exit(f"{name} lives in a home directory ({path}), which the service cannot read.")
try:
    from ensurepip import version
    import venv
except ImportError:
    sys.exit(f"{name} has no venv module.")
print(real)
PYTHON
}

choose_python() {
    wanted=${PYTHON:-python3}
    python=$(vet_python "$wanted") && return
    problem=$python
    # Only the default gives way: it is often pyenv's, or EL9's 3.9.
    if [ "$wanted" = python3 ]; then
        for other in /usr/bin/python3 /usr/bin/python3.[1-9][0-9]; do
            python=$(vet_python "$other") || continue
            say "$problem Using $python."
            return
        done
    fi
    die "$problem
Install Python 3.11 or later for the whole system, or name one with PYTHON=PATH.
    On EL or Fedora:      dnf install python3.12
    On Debian or Ubuntu:  apt install python3-venv"
}

bindings_in() {
    # By name, since the old venv's Python may have gone with an upgrade of the system.
    for found in "$1"/lib/python*/site-packages/htcondor-*.dist-info; do
        [ -d "$found" ] || continue
        found=${found##*/htcondor-}
        say "${found%.dist-info}"
        return
    done
}

# A hash of all that goes into a venv, apart from the libraries.
fingerprint() {
    say "$python"
    say "$REMEMBERED"
    if [ -f "$PACKAGE" ]; then
        sha256sum <"$PACKAGE"
    else
        (cd "$PACKAGE" && find pyproject.toml janitor config systemd packaging/installer \
            -name __pycache__ -prune -o -type f -exec sha256sum {} + | LC_ALL=C sort | sha256sum)
    fi
}

# Takes a version of the bindings. Whether the venv in use has just that, and this source.
is_installed_with() {
    [ "$(fingerprint)" = "$(cat "$LINK/share/fingerprint" 2>/dev/null)" ] &&
        [ "$1" = "$(bindings_in "$LINK")" ] && "$LINK/bin/janitor" --version >/dev/null 2>&1
}

# Takes a file that was written for the packages' paths, where it goes, and perhaps a mode.
put_for_venv() {
    sed "s|/usr/bin/janitor|$LINK/bin/janitor|; s|$PACKAGED_SOURCE|$LINK/share/janitor|" "$1" \
        >"$scratch/file"
    put "$scratch/file" "$2" "${3:-}"
}

# Everything that can fail without touching the running install.
build() {
    new=$(mktemp -d "$VENVS/$(date -u +%Y%m%d)-XXXXXX")
    chmod 0755 "$new"
    case $bindings in
        '' | latest) requirement=htcondor ;;
        *) requirement="htcondor==$bindings" ;;
    esac
    say "Building $new with $python and $requirement"
    "$python" -I -m venv "$new" || die "Cannot create a venv in $new."
    "$new/bin/python" -I -m pip install --quiet --disable-pip-version-check \
        --only-binary htcondor "$PACKAGE" "$requirement" ||
        die "pip failed; see above. If the bindings have no wheel, add BINDINGS=$ADVISED_BINDINGS."
    "$new/bin/python" -I -c 'import janitor.commands.main, janitor.service.daemon' ||
        die "The new version cannot be imported; see above."
    CONDOR_CONFIG=/dev/null "$new/bin/python" -I -c 'import htcondor2' ||
        die "The htcondor bindings do not load here. Try BINDINGS=$ADVISED_BINDINGS."
    cp "$SOURCE/config/$FRAGMENT" "$new/share/"
    say "$REMEMBERED" >"$new/share/condor-config"
    "$new/bin/janitor" manual >"$new/share/janitor.8"
    for shell in bash zsh fish; do
        "$new/bin/janitor" completion "$shell" >"$new/share/completion.$shell"
    done
    fingerprint >"$new/share/fingerprint"
    # Only now is it known which version "latest" means.
    if is_installed_with "$(bindings_in "$new")"; then
        rm -rf "$new"
        new=$old
    fi
}

# Takes a directory.
copy_unit_files_to() {
    mkdir "$1"
    for file in $(unit_files); do
        [ ! -f "$file" ] || cp --parents "$file" "$1/"
    done
}

unit_files() {
    say "$UNIT" "$TEMPLATE"
    for name in $names; do
        name_instance "$name"
        say "$SITE_DROP_IN"
    done
}

# The first, even if it was stopped, and each other that runs.
services_to_restart() {
    for name in $names; do
        name_instance "$name"
        if [ "$name" = janitor ] || systemctl is-active --quiet "$SERVICE"; then
            say "$SERVICE"
        fi
    done
}

point_at() {
    [ "$(readlink "$LINK")" != "$1" ] || return 0
    ln -sfn "$1" "$LINK.new"
    mv -T "$LINK.new" "$LINK"
}

install_configuration() {
    if [ -e "$CONFIG" ] || [ -L "$CONFIG" ]; then
        say "Kept $CONFIG."
    else
        put "$SOURCE/config/janitor.toml" "$CONFIG"
        say "Wrote $CONFIG. The service is in dry-run until you change its mode."
    fi
    [ -e "$ROTATION" ] || put "$SOURCE/config/logrotate" "$ROTATION"
}

go_back() {
    point_at "$old"
    for file in $(unit_files); do
        rm -f "$file"
        [ ! -f "$scratch/before$file" ] || put "$scratch/before$file" "$file"
    done
    # shellcheck disable=SC2086
    restart $services || say "The previous version does not start either." >&2
}

# However this script ends, an upgrade is either whole or undone.
finish() {
    [ "$stage" != switching ] || [ -z "$old" ] || go_back
    rm -rf "$scratch"
    if [ "$stage" != running ] && [ "$(readlink "$LINK")" != "$new" ]; then
        rm -rf "$new"
        rmdir "$VENVS" 2>/dev/null || true
        [ -z "$old" ] || say "The previous version is still installed." >&2
    fi
}

require_root
refuse_beside_package
has_systemd || die "systemd is not running here. Without it, install with pip and run: janitor serve"
[ -L "$LINK" ] || [ ! -e "$LINK" ] || die "$LINK was not made by this installer. Move it away."
choose_python
lock
names=$(instances)
services=$(services_to_restart)
old=$(readlink "$LINK" || true)
new=$old scratch=$(mktemp -d) stage=building
trap finish EXIT
trap 'exit 130' HUP INT TERM
# An upgrade keeps the bindings, which may have been chosen to match the schedd.
bindings=${BINDINGS:-$(bindings_in "$LINK")}
is_installed_with "$bindings" || build
copy_unit_files_to "$scratch/before"

stage=switching
point_at "$new"
name_instance janitor
install_configuration
put_for_venv "$SOURCE/systemd/janitor.service" "$UNIT"
put_for_venv "$SOURCE/systemd/janitor@.service" "$TEMPLATE"
install_label
for name in $names; do
    use_instance "$name"
    label_state
    install_fragment "$old"
    write_drop_in
done
mkdir -p "${COMMAND%/*}"
[ "$(readlink "$COMMAND")" = "$LINK/bin/janitor" ] || ln -sfn "$LINK/bin/janitor" "$COMMAND"
copy_unit_files_to "$scratch/after"
if [ "$new" = "$old" ] && diff -r "$scratch/before" "$scratch/after" >/dev/null; then
    say "This version is installed already."
    services=''
    systemctl is-active --quiet janitor.service || services=janitor.service
fi
# shellcheck disable=SC2086
[ -z "$services" ] || restart $services ||
    die "The service did not start; its log is above. Fix the cause and install again."

stage=running
systemctl is-enabled --quiet janitor.service || systemctl enable --quiet janitor.service
put_for_venv "$SOURCE/packaging/installer/setup.sh" "$SETUP" 0755
put "$new/share/janitor.8" "$MANUAL"
put "$new/share/completion.bash" "$BASH_COMPLETION"
put "$new/share/completion.zsh" "$ZSH_COMPLETION"
put "$new/share/completion.fish" "$FISH_COMPLETION"
# The previous one stays, for a command that is still running from it.
for venv in "$VENVS"/*; do
    [ "$new" = "$old" ] || [ "$venv" = "$new" ] || [ "$venv" = "$old" ] || rm -rf "$venv"
done

use_instance janitor
[ -n "$spool" ] ||
    say "condor_config_val found no HTCondor. If its paths are not the standard ones, install
again with it on PATH."
[ -z "$(condor_setting ALTERNATE_JOB_SPOOL)" ] ||
    say "ALTERNATE_JOB_SPOOL is set: janitor check says what the service needs for its roots."
say "Running: $("$COMMAND" --version), with htcondor $(bindings_in "$new")."
say "Next: janitor check"
