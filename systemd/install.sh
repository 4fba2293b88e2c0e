#!/bin/sh
# Installs or upgrades janitor and its service. Run it as `sudo make install`.
#   PYTHON         the interpreter; by default the first suitable one
#   BINDINGS       a version of the htcondor bindings, or "latest"; by default the one in use
#   CONDOR_CONFIG  HTCondor's configuration, if it is not in a standard place
set -eu
umask 022
SOURCE=$(CDPATH='' cd -- "$(dirname -- "$0")/.." && pwd)
# shellcheck source=systemd/common.sh
. "$SOURCE/systemd/common.sh"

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
    sys.exit(f"{name} has no venv module. On Debian or Ubuntu: apt install python3-venv")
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
Install Python 3.11 or later for the whole system, or name one: sudo make install PYTHON=..."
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

# Everything that can fail without touching the running install.
build() {
    # An upgrade keeps the bindings, which may have been chosen to match the schedd.
    bindings=${BINDINGS:-$(bindings_in "$LINK")}
    case $bindings in
        '' | latest) requirement=htcondor ;;
        *) requirement="htcondor==$bindings" ;;
    esac
    say "Building $new with $python and $requirement"
    "$python" -I -m venv "$new" || die "Cannot create a venv in $new."
    "$new/bin/python" -I -m pip install --quiet --disable-pip-version-check \
        "$SOURCE" "$requirement" ||
        die "pip failed; see above. For other bindings, add BINDINGS=VERSION or BINDINGS=latest."
    "$new/bin/python" -I -c 'import janitor.cli.commands, janitor.service.daemon' ||
        die "The new version cannot be imported; see above."
    CONDOR_CONFIG=/dev/null "$new/bin/python" -I -c 'import htcondor2' ||
        die "The htcondor bindings do not load here. Try others with BINDINGS=VERSION."
    mkdir -p "$new/share"
    cp "$SOURCE/config/$FRAGMENT" "$new/share/"
    say "${CONDOR_CONFIG:-}" >"$new/share/condor-config"
    "$new/bin/janitor" manual >"$new/share/janitor.8"
    for shell in bash zsh fish; do
        "$new/bin/janitor" completion "$shell" >"$new/share/completion.$shell"
    done
    # For going back, should the new version not start.
    mkdir "$new/undo"
    for file in "$UNIT" "$SITE_DROP_IN"; do
        [ ! -f "$file" ] || cp "$file" "$new/undo/"
    done
}

put() { install -D -m 0644 "$1" "$2"; }

point_at() {
    ln -sfn "$1" "$LINK.new"
    mv -T "$LINK.new" "$LINK"
}

# As one word of a unit file.
quoted() { say "$1" | sed 's/[\\"]/\\&/g; s/%/%%/g; s/.*/"&"/'; }

# What this site needs beyond the shipped unit.
site_settings() {
    case $spool in
        '' | /var/spool/condor | /var/lib/condor/spool) ;;
        *) say "ReadWritePaths=$(quoted "-$spool")" ;;
    esac
    authentication=$(condor_setting FS_LOCAL_DIR)
    case $authentication in
        '' | /tmp) ;;
        *) say "ReadWritePaths=$(quoted "-$authentication")" ;;
    esac
    [ -z "${CONDOR_CONFIG:-}" ] || say "Environment=$(quoted "CONDOR_CONFIG=$CONDOR_CONFIG")"
    for path in "$spool" "$authentication" "${CONDOR_CONFIG:-}" "$fragment"; do
        case $(readlink -m -- "${path:-/}") in
            /home/* | /root/*) say "ProtectHome=read-only" && break ;;
        esac
    done
}

write_drop_in() {
    # With no HTCondor to ask, what an earlier install learned is the best there is.
    [ -n "$spool" ] || [ ! -f "$SITE_DROP_IN" ] || return 0
    settings=$(site_settings)
    if [ -z "$settings" ]; then
        rm -f "$SITE_DROP_IN"
        return
    fi
    mkdir -p "$DROP_INS"
    {
        say "# Every install rewrites this. For your own settings: systemctl edit janitor"
        [ -z "$spool" ] || printf '[Unit]\nRequiresMountsFor=%s\n' "$(quoted "$spool")"
        printf '[Service]\n%s\n' "$settings"
    } >"$SITE_DROP_IN"
    say "Wrote $SITE_DROP_IN for this site's paths."
}

install_configuration() {
    if [ -e "$CONFIG" ] || [ -L "$CONFIG" ]; then
        say "Kept $CONFIG."
    else
        put "$SOURCE/config/janitor.toml" "$CONFIG"
        say "Wrote $CONFIG. The service is in dry-run until you change its mode."
    fi
}

install_fragment() {
    if [ -z "$fragment" ]; then
        say "HTCondor has no LOCAL_CONFIG_DIR. Add this to its configuration, then condor_reconfig:"
        say "    $(grep -v '^#' "$SOURCE/config/$FRAGMENT")"
    elif [ -e "$fragment" ] && fragment_is_edited "$fragment" "$old"; then
        say "Kept $fragment, which was edited."
    elif ! cmp -s "$SOURCE/config/$FRAGMENT" "$fragment"; then
        put "$SOURCE/config/$FRAGMENT" "$fragment"
        say "Wrote $fragment. Run condor_reconfig."
    fi
}

restart() {
    systemctl daemon-reload || return
    systemctl reset-failed janitor.service 2>/dev/null || true
    systemctl restart janitor.service
}

go_back() {
    point_at "$old"
    rm -f "$SITE_DROP_IN"
    for file in "$UNIT" "$SITE_DROP_IN"; do
        [ ! -f "$new/undo/${file##*/}" ] || put "$new/undo/${file##*/}" "$file"
    done
    restart || say "The previous version does not start either." >&2
}

# However this script ends, an upgrade is either whole or undone.
finish() {
    case $stage in
        switching) [ -z "$old" ] || go_back ;;
        building) ;;
        *) return ;;
    esac
    if [ "$(readlink "$LINK")" != "$new" ]; then
        rm -rf "$new"
        rmdir "$VENVS" 2>/dev/null || true
        [ -z "$old" ] || say "The previous version is still installed." >&2
    fi
}

require_root install
has_systemd || die "systemd is not running here. Without it: pip install . && janitor serve"
[ -L "$LINK" ] || [ ! -e "$LINK" ] || die "$LINK was not made by this installer. Move it away."
choose_python
lock
spool=$(condor_setting SPOOL)
fragment=$(fragment_path)
old=$(readlink "$LINK" || true)
new=$(mktemp -d "$VENVS/$(date -u +%Y%m%d)-XXXXXX")
stage=building
trap finish EXIT
trap 'exit 130' HUP INT TERM
chmod 0755 "$new"
build

stage=switching
install_configuration
install_fragment
put "$SOURCE/systemd/janitor.service" "$UNIT"
write_drop_in
point_at "$new"
mkdir -p "${COMMAND%/*}"
ln -sfn "$LINK/bin/janitor" "$COMMAND"
if ! restart; then
    journalctl --unit janitor.service --lines 15 --no-pager --output cat >&2 || true
    die "The service did not start; its log is above. Mend the cause and install again."
fi

stage=running
systemctl enable --quiet janitor.service
put "$new/share/janitor.8" "$MANUAL"
put "$new/share/completion.bash" "$BASH_COMPLETION"
put "$new/share/completion.zsh" "$ZSH_COMPLETION"
put "$new/share/completion.fish" "$FISH_COMPLETION"
rm -rf "$new/undo"
# The previous one stays, for a command that is still running from it.
for venv in "$VENVS"/*; do
    [ "$venv" = "$new" ] || [ "$venv" = "$old" ] || rm -rf "$venv"
done

[ -n "$spool" ] ||
    say "condor_config_val found no HTCondor. If its paths are not the standard ones, install
again with it on PATH."
[ -z "$(condor_setting ALTERNATE_JOB_SPOOL)" ] ||
    say "ALTERNATE_JOB_SPOOL is set: each of its roots needs ReadWritePaths; see docs/service.md."
say "Running: $("$COMMAND" --version), with htcondor $(bindings_in "$new"). Next: janitor check"
