#!/bin/sh
# Removes janitor and its services, but no data.
# Run it as `sudo make uninstall` or `sudo janitor-setup uninstall`.
set -eu
SOURCE=$(CDPATH='' cd -- "$(dirname -- "$0")/../.." && pwd)
# shellcheck source=packaging/installer/common.sh
. "$SOURCE/packaging/installer/common.sh"

# Schedds can share a fragment, so every one stays while any quarantine may hold files.
remove_fragment() {
    if [ -n "$filled" ]; then
        say "Kept $fragment: without it, condor_preen would delete the quarantine."
    elif [ -n "$unseen" ]; then
        say "Kept $fragment: SPOOL was not found, and may hold a quarantine."
    elif fragment_is_edited "$fragment" "$LINK"; then
        say "Kept $fragment, which was edited."
    else
        rm "$fragment"
        say "Removed $fragment. Run condor_reconfig."
    fi
}

require_root
refuse_beside_package
[ -L "$LINK" ] || [ ! -e "$LINK" ] || die "$LINK was not made by the installer. Remove it by hand."
lock
names=$(instances)
# First, so that no sweep fills a quarantine after it was found empty.
if has_systemd && [ -f "$UNIT" ]; then
    for name in $names; do
        name_instance "$name"
        stop_instance
    done
fi

set -- /var/spool/condor /var/lib/condor/spool
unseen=
for name in $names; do
    use_instance "$name"
    set -- "$@" "$spool"
    [ -d "$spool" ] || unseen=yes
done
filled=$(quarantines "$@" | sort -u)
for name in $names; do
    use_instance "$name"
    [ ! -e "$fragment" ] || remove_fragment
    remove_instance
done

! cmp -s "$SOURCE/config/logrotate" "$ROTATION" || rm "$ROTATION"
remove_label
remove_venv_install
! has_systemd || systemctl daemon-reload
report_quarantines "$filled"
say "Removed the service and the program."
