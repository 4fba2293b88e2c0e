#!/bin/sh
# Removes janitor and its service, but no data. Run it as `sudo make uninstall`.
set -eu
SOURCE=$(CDPATH='' cd -- "$(dirname -- "$0")/.." && pwd)
# shellcheck source=systemd/common.sh
. "$SOURCE/systemd/common.sh"

# Its notes and its links to other roots are no user's files.
holds_files() {
    [ -d "$1" ] && [ -n "$(find "$1" -mindepth 1 -maxdepth 1 ! -name notes ! -name roots)" ]
}

# Each quarantine that holds files, those on alternate roots included.
quarantines() {
    for main in "${spool:-/var/spool/condor}" /var/spool/condor /var/lib/condor/spool; do
        for root in "$main" "$main"/janitor-quarantine/roots/*; do
            if holds_files "$root/janitor-quarantine"; then
                readlink -f "$root/janitor-quarantine"
            fi
        done
    done | sort -u
}

remove_fragment() {
    if [ -n "$held" ]; then
        say "Kept $fragment: without it, condor_preen would delete the quarantine."
    elif [ ! -d "$spool" ]; then
        say "Kept $fragment: SPOOL was not found, and may hold a quarantine."
    elif fragment_is_edited "$fragment" "$LINK"; then
        say "Kept $fragment, which was edited."
    else
        rm "$fragment"
        say "Removed $fragment. Run condor_reconfig."
    fi
}

require_root uninstall
[ -L "$LINK" ] || [ ! -e "$LINK" ] || die "$LINK was not made by the installer. Remove it by hand."
lock
# First, so that no sweep fills a quarantine after it was found empty.
if has_systemd && [ -f "$UNIT" ]; then
    systemctl stop janitor.service || die "The service did not stop, so nothing was removed."
    systemctl disable --quiet janitor.service
    systemctl reset-failed janitor.service 2>/dev/null || true
fi

spool=$(condor_setting SPOOL)
fragment=$(fragment_path)
held=$(quarantines)
[ ! -e "$fragment" ] || remove_fragment

[ "$(readlink "$COMMAND")" != "$LINK/bin/janitor" ] || rm "$COMMAND"
rm -f "$UNIT" "$SITE_DROP_IN" "$LINK" "$MANUAL" \
    "$BASH_COMPLETION" "$ZSH_COMPLETION" "$FISH_COMPLETION"
rm -rf "$VENVS"
rmdir "$DROP_INS" 2>/dev/null || true
! has_systemd || systemctl daemon-reload
say "Removed the service and the program."

[ ! -e "$CONFIG" ] || say "Kept the configuration: $CONFIG"
[ ! -d "$DROP_INS" ] || say "Kept your drop-ins: $DROP_INS"
[ ! -d /var/lib/janitor ] || say "Kept the state directory, with any audit log: /var/lib/janitor"
if [ -n "$held" ]; then
    say "$held" | sed 's/^/Kept the quarantine: /'
    say "Nothing purges it now. To restore from it, install again; to free the space, delete it."
fi
