#!/bin/sh
# What the .deb and the .rpm do after an install or an upgrade ("configure"), and before a removal.
set -eu
umask 022
SOURCE=/usr/share/janitor
unset CONDOR_CONFIG
# shellcheck source=packaging/installer/common.sh
. "$SOURCE/packaging/installer/common.sh"
# It is missing after a first install, and after an install that follows a removal.
CONFIGURED=$PROGRAM/configured
# The services to enable and to start, in one line each. It outlasts a failed attempt.
PENDING=$PROGRAM/pending

remove_bytecode() { find "$PROGRAM" -name __pycache__ -prune -exec rm -rf {} +; }

# Debian's way to keep packages from starting services, as while an image is built.
may_start() {
    has_systemd || return 1
    [ -x /usr/sbin/policy-rc.d ] || return 0
    /usr/sbin/policy-rc.d janitor start || [ $? != 101 ]
}

# Takes an adjective that systemctl knows, as in is-active.
services_that_are() {
    for name in $names; do
        name_instance "$name"
        if systemctl "is-$1" --quiet "$SERVICE" 2>/dev/null; then printf '%s ' "$SERVICE"; fi
    done
}

# The configuration, the state and the drop-ins have the same paths either way, and so they stay.
take_over_from_installer() {
    if [ -n "$(cat "$LINK/share/condor-config" 2>/dev/null)" ]; then
        put "$LINK/share/condor-config" "$MEMORY"
        REMEMBERED=$(cat "$MEMORY")
    fi
    for name in $names; do
        name_instance "$name"
        stop_instance
        for file in $(grep -rls "$LINK" "$DROP_INS"); do
            say "$file names $LINK, which is gone now. The command is /usr/bin/janitor."
        done
    done
    remove_venv_install
    say "Removed the janitor in $LINK. The package takes its place. Run hash -r in open shells."
}

# Only a first install starts a service that was not running.
choose_services() {
    to_enable=$(services_that_are enabled) to_start=$(services_that_are active)
    [ ! -L "$LINK" ] && [ ! -e "$CONFIGURED" ] || return 0
    use_instance janitor
    mode=$(configured mode)
    if [ "$mode" = commit ] && [ -n "$(quarantines "$spool")" ]; then
        say "The service was not started, because its first commit would purge what has expired in"
        say "the quarantine. Restore what you need, and then run: systemctl enable --now janitor"
    else
        to_enable=janitor.service to_start=janitor.service
    fi
}

configure() {
    # The bytecode depends on the host's Python. Without it, each command starts more slowly.
    remove_bytecode
    "$PROGRAM/bin/python" -P -m compileall -q "$PROGRAM" >/dev/null || true
    names=$(instances)
    if [ ! -e "$PENDING" ]; then
        choose_services
        printf '%s\n' "$to_enable" "$to_start" >"$PENDING"
    fi
    { read -r to_enable && read -r to_start; } <"$PENDING"
    [ ! -L "$LINK" ] || take_over_from_installer
    install_label
    for name in $names; do
        use_instance "$name"
        label_state
        # After the first time, a missing fragment is the admin's choice, and `check` tests it.
        [ -e "$CONFIGURED" ] || install_fragment "$PROGRAM"
        write_drop_in
    done
    if command -v systemctl >/dev/null; then
        for service in $to_enable; do systemctl enable --quiet "$service"; done
    fi
    mv "$PENDING" "$CONFIGURED"
    if may_start; then
        # shellcheck disable=SC2086
        restart $to_start || say "janitor did not start. Its log is above." >&2
    fi
    other=$(PATH=/usr/local/sbin:/usr/local/bin command -v janitor || true)
    [ -z "$other" ] || say "$other is another janitor, and comes first on the path. Remove it."
    say "janitor is installed. The service removes files only if $CONFIGS/janitor.toml"
    say 'has mode = "commit". Next: janitor check'
}

remove() {
    names=$(instances)
    # First, so that no sweep fills a quarantine after it was looked at.
    for name in $names; do
        name_instance "$name"
        stop_instance
    done
    for name in $names; do
        use_instance "$name"
        remove_instance
        [ ! -e "$fragment" ] ||
            say "Kept $fragment: without it, condor_preen would delete the quarantine."
        report_quarantines "$(quarantines "$spool")"
    done
    remove_label
    remove_bytecode
    rm -f "$CONFIGURED" "$PENDING"
}

case ${1:-} in
    configure | remove)
        lock
        "$1"
        ;;
    *) die "Only the packages run this script." ;;
esac
